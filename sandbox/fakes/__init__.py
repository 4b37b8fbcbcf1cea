"""Stand-ins for what lyx talks to: model servers, GitHub, and agents."""
