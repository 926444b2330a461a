"""New projects for `promptab init`: from a template, or from the user's own dataset."""
