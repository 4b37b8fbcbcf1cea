"""A GitHub Enterprise on loopback. Suites start the one in `server`."""
