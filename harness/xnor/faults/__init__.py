"""From a binary network's wrong answers to the one weight or threshold that gives them."""
