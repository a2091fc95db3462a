"""Store each project's releases and revisions on the hub, and choose what a rollback restores."""
