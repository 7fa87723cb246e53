"""The Gradio app. It is installed as `rapl_app` and imports only the names that `rapl` exports."""
