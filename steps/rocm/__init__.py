"""What is specific to the `rocm` CLI: its folders, its managed runtime and its reports."""
