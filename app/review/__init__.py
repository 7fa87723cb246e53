"""The server side of the Review tab. Its routes bypass Gradio's queue to keep the latency of a key press low."""
