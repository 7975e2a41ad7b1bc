"""The page's layout and events, in Gradio's components. Nothing here imports torch."""
