"""The described machine, and the files that it renders to."""
