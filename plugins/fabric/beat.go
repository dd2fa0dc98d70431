package fabric

import "time"

var firstBeat = time.Now()

// untilBeat is the time to the next multiple of period on a clock that all endpoints
// share. One wake-up of an idle process then serves them all.
func untilBeat(period time.Duration) time.Duration { return period - time.Since(firstBeat)%period }
