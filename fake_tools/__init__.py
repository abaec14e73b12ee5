"""Stand-ins for the programs that describe a machine or serve on it."""
