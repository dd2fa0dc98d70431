package datagram

// CarriesData tells a test's filter which datagrams hold records.
func CarriesData(b []byte) bool {
	h, ok := parseHeader(b)
	return ok && h.kind == kindData
}
