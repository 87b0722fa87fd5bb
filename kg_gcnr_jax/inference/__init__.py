"""The `Model`, in the user's ids: ask, update, save, load and export."""
