//go:build !race

package engine

func raceSend()    {}
func raceReceive() {}

func raceWrite(mem, data []byte) { copy(mem, data) }
func raceRead(mem []byte) []byte { return mem }
