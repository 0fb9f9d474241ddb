"""The jury: review, ground, merge, debate, verify and decide."""
