"""The parts of the gallery: its state, groups, filters and histogram."""
