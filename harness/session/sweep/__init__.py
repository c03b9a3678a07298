"""Many measurements in one run: a sweep over settings, or the search for the highest clock."""
