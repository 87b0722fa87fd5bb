"""What interactions, facts and attributes share: ids, times, and the state of one reading."""
