"""Server-side state: workspaces, open projects and their worker processes."""
