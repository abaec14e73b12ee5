"""What users write, and how we refuse it: located YAML, limits, settings, errors."""
