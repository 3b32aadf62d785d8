"""Clusters speaker embeddings within and across groups of recordings.

A group is a set of recordings that is clustered together, such as the chapters of one book. Its
clusters are local speakers, which are then merged across groups into global speakers.
"""
