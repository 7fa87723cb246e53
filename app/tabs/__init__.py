"""The Gradio layout, with one module per tab."""
