"""Network parts that know nothing of any one detector."""
