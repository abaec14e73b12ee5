"""From lanes.yaml to workflows, and the check that they still agree."""
