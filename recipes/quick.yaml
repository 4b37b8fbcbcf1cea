version: 1
description: For small changes. The intent is the only card; then review and landing.

rows:
  - name: Preflight
    engine: Preflight
    on_done: Loom-Preflight

  - name: Loom-Preflight
    engine: Loom-Preflight
    on_done: Batchifier

  - name: Batchifier
    engine: Batchifier
    config: {cards: intent}
    on_done: Webster

  - name: Webster
    engine: Webster
    on_done: Webster-Bouncer

  - name: Webster-Bouncer
    engine: Bouncer
    config: {subject: code}
    segment: code-review
    on_done: Publish
    on_stuck: Webster-Burler
    max_bounces: 4

  - name: Webster-Burler
    engine: Burler
    config: {subject: code}
    segment: code-review
    on_stuck: Webster-Bouncer
    max_bounces: 4

  - name: Publish
    engine: Publish
    on_done: Finalize

  - name: Finalize
    engine: Finalize
