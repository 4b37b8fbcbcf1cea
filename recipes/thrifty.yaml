version: 1
description: For well-understood changes, with a local model. A large model plans small cards and reviews, and the local one writes.

rows:
  - name: Preflight
    engine: Preflight
    on_done: Loom-Preflight

  - name: Loom-Preflight
    engine: Loom-Preflight
    on_done: Discussion-Write

  - name: Discussion-Write
    engine: Write
    config: {document: discussion}
    on_done: Discussion-Validate

  - name: Discussion-Validate
    engine: Validate
    config: {document: discussion}
    on_done: Plan-Write
    on_stuck: Discussion-Write
    max_bounces: 2

  - name: Plan-Write
    engine: Write
    config: {document: plan}
    on_done: Plan-Validate

  - name: Plan-Validate
    engine: Validate
    config: {document: plan}
    on_done: Batchifier
    on_stuck: Plan-Write
    max_bounces: 2

  - name: Batchifier
    engine: Batchifier
    on_done: Webster

  # `lyx config local` names the server and the model. A card that it fails goes to the implementer's own model.
  - name: Webster
    engine: Webster
    model: local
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
