package pubsub

import (
	"context"
	"slices"

	"github.com/spindle-go/spindle"
)

// feed is the publisher's side of one subscription. Whoever makes a frame ready
// sends it without waiting: Publish, or the handler of an acknowledgement. Only
// when the connection has no room does the feed's own goroutine take over.
type feed struct {
	p      *Publisher
	key    feedKey
	lane   *spindle.Conn
	ctx    context.Context // ends with the subscription
	cancel context.CancelFunc
	wake   chan struct{}

	// The publisher's mu guards these.
	filter      filter
	queue       queue
	sent, acked progress
	gap         uint64 // messages dropped that the subscriber has not been told of
	pumping     bool   // the goroutine is sending, so nobody else may
	inHand      int    // messages of the frame that it has taken and not sent
	reason      reason
	scratch     pair

	saidBye bool // the hub's mu guards it
}

// offer takes a live message. It reports whether the feed is falling behind,
// once for each chunk.
func (f *feed) offer(m encoded) (behind bool) {
	p := f.p
	if f.queue.messages == 0 && m.blob == nil && f.gap == 0 && !f.pumping && f.mayPass(false) && p.mayHurry() {
		if f.lane.TrySend(makeTag(kindBatch, f.key.id), m.bytes) == nil {
			f.sent.add(len(m.bytes))
			return false
		}
		f.startPump()
	}
	if f.full() && p.config.Policy == Disconnect {
		p.stats.Disconnected++
		f.gap++
		f.stop(reasonSlow)
		return false
	}
	for f.full() {
		f.queue.dropOldest()
		f.gap++
		p.stats.Dropped++
	}
	grew := f.queue.push(m, false)
	if grew || f.full() {
		f.flush()
	}
	return grew && f.queue.liveBytes > p.config.QueueBytes/4
}

func (f *feed) full() bool { return f.queue.liveBytes >= f.p.config.QueueBytes }

// mayPass reports whether the window has room for a frame.
func (f *feed) mayPass(full bool) bool {
	return (full || f.sent.frames-f.acked.frames < loneFrames) && f.sent.bytes-f.acked.bytes < uint64(f.p.config.WindowBytes)
}

// next returns the frame that may be sent now, or a nil payload. A publisher that
// is closing heeds no window: the subscriber's node can hold the rest.
func (f *feed) next() (kind, []byte) {
	if f.queue.messages == 0 {
		return 0, nil
	}
	k, payload, full := f.queue.peek()
	full = full || f.full()
	switch {
	case !f.p.closed && (!f.mayPass(full) || !full && f.p.burst.holding):
		return 0, nil
	case f.gap != 0 && f.queue.begun == nil:
		return kindGap, f.scratch.set(f.gap, 0)
	}
	return k, payload
}

// advance moves past the frame from next, and says how many messages that accounts for.
func (f *feed) advance(k kind, length int) (messages uint64) {
	wasFull := f.full()
	if k == kindGap {
		messages, f.gap = f.gap, 0
		f.queue.begin()
	} else {
		messages = uint64(f.queue.pop())
		f.sent.add(length)
	}
	if wasFull && !f.full() {
		f.p.waiters.wakeAll()
	}
	return messages
}

// flush sends what the window allows, without waiting.
func (f *feed) flush() {
	for !f.pumping {
		k, payload := f.next()
		if payload == nil {
			return
		}
		if f.lane.TrySend(makeTag(k, f.key.id), payload) != nil {
			f.startPump()
			return
		}
		f.advance(k, len(payload))
	}
}

func (f *feed) startPump() {
	f.pumping = true
	signal(f.wake)
}

// handle takes a request about this subscription.
func (f *feed) handle(m spindle.Message) {
	f.p.mu.Lock()
	defer f.p.mu.Unlock()
	switch ver, k, id := parseTag(m.Tag); {
	case k == kindBye:
		f.stop(reasonLeft)
	case ver == version && k == kindChange:
		w, err := parseWish(m.Data)
		if err != nil {
			f.stop(reasonProtocol)
		} else if f.reason == 0 {
			f.want(w)
		}
		_ = m.Reply(makeTag(kindChanged, id), new(pair).set(w.serial, uint64(f.reason)))
		f.flush()
	default:
		f.stop(reasonProtocol)
	}
}

// acknowledge opens the window, if the claim can be true.
func (f *feed) acknowledge(m spindle.Message) {
	frames, bytes, ok := parsePair(m.Data)
	f.p.mu.Lock()
	defer f.p.mu.Unlock()
	if !ok || m.Tag != makeTag(kindAck, f.key.id) ||
		frames < f.acked.frames || frames > f.sent.frames || bytes < f.acked.bytes || bytes > f.sent.bytes {
		f.stop(reasonProtocol)
		return
	}
	f.acked = progress{frames, bytes}
	f.flush()
}

// want replaces the patterns. Since Publish holds the same lock, the last values
// of the topics that are new meet their live messages with no gap or overlap.
func (f *feed) want(w wish) {
	p, before := f.p, f.filter
	f.filter = w.filter
	p.epoch++
	p.waiters.wakeAll()
	if !w.lastValue {
		return
	}
	for t := range p.topics.retained {
		switch {
		case !f.filter.matches(t.name) || before.matches(t.name):
		case f.queue.lastBytes+len(t.last.bytes) > p.topics.maxBytes:
			f.gap++
			p.stats.Dropped++
		default:
			f.queue.push(t.last, true)
		}
	}
}

// stop ends the subscription. The goroutine tells the subscriber.
func (f *feed) stop(why reason) {
	if f.reason != 0 {
		return
	}
	p := f.p
	p.warnOfLoss()
	f.reason, f.filter = why, filter{}
	f.gap += uint64(f.queue.clear())
	p.feeds = slices.DeleteFunc(p.feeds, func(other *feed) bool { return other == f })
	p.epoch++
	p.waiters.wakeAll()
	f.cancel()
}

// run is the feed's goroutine.
func (f *feed) run() {
	p := f.p
	var frame []byte
	why := reasonClosed
	for going := true; going; {
		select {
		case <-f.wake:
			frame, going = f.pump(frame)
		case <-f.lane.Done():
			why, going = reasonLeft, false
		case <-f.ctx.Done():
			going = false
		}
	}
	p.mu.Lock()
	f.stop(why)
	why, missed := f.reason, f.gap
	p.mu.Unlock()

	end := f.lane.PostSend(makeTag(kindEnd, f.key.id), new(pair).set(uint64(why), missed))
	p.hub.forget(f)
	arrived := why == reasonSlow || missed == 0 || p.hub.node.Context().Err() == nil
	if arrived && why == reasonClosed {
		_, err := end.Wait(p.life)
		if err == nil {
			err = f.lane.Flush(p.life)
		}
		// A subscriber that has gone is owed nothing.
		arrived = err == nil || f.lane.Err() != nil
	}
	p.retire(arrived)
}

// pump sends with calls that wait, from a copy, so that the queue stays open to
// the policy. It reports whether the subscription goes on.
func (f *feed) pump(frame []byte) ([]byte, bool) {
	p := f.p
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		k, payload := f.next()
		if payload == nil {
			f.pumping = false
			return frame, !p.closed
		}
		frame = append(frame[:0], payload...)
		messages := f.advance(k, len(frame))
		if k != kindGap {
			f.inHand = int(messages)
		}
		p.mu.Unlock()
		err := f.lane.Send(f.ctx, makeTag(k, f.key.id), frame)
		p.mu.Lock()
		if err != nil {
			if f.gap += messages; f.ctx.Err() == nil {
				f.stop(reasonLeft)
			}
			return frame, false
		}
		f.inHand = 0
	}
}
