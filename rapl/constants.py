"""Values shared by packages that do not import each other."""

NO_CLASS = -1  # in an array of class indices, an unlabeled sample
DEFAULT_ENCODER = "convnext_tiny.fb_in22k"
