"""One offline page that shows what was learned."""
