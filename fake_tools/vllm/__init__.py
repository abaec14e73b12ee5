"""fake-vllm: vLLM's command line, start-up and HTTP server, with no model behind them."""

VERSION = "0.27.0"  # the release whose flags and messages these are
