package access

// Compare finds the effects between two catalogs that were both read from a server.
var Compare = compare
