"""Comparable summaries of proposals."""


def summarize_groups(proposals):
    return [(group.number, sorted(group.leaves), group.class_id) for group in proposals.groups]
