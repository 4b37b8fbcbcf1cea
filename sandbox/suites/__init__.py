"""One module for each suite. `sandbox/run SUITE` runs it as the main program."""
