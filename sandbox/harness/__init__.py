"""What the suites share: rigs that set up a project, trials that break a command, and sample projects."""
