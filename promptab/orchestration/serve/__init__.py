"""Our Prefect server and its worker, the deployments, the git hooks, and what they pin."""
