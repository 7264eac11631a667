"""The Review page, decisions on labels, and the versions made from them."""
