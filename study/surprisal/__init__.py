"""The surprisal of each token of a text, as a word and as a class.

A token stream in this package is an array of the model's word ids in which every sequence starts with `<eos>`.
"""
