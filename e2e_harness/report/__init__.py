"""The result type, and the reports made from it."""
