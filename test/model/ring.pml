/*
 * One direction of internal/ring, with both ways of sleeping: the reader for a
 * frame, the writer for room. Each inline has the name of the Go function that
 * it stands for.
 *
 * Checked: every frame arrives once, whole and in order, and then the end; no
 * position looks impossible; the doorbell's socket never fills; and neither
 * side waits for ever, whether it sleeps or spins.
 *
 * Memory is amd64's. A plain store waits in its processor's buffer, in order,
 * for any length of time. An atomic one empties the buffer.
 *
 * -DBULK_FRAMES  frames use the bulk ring; without it, one or two lines
 * -DDOORBELL     shm's wake-up, which is the default
 * -DSELF         the self plugin's
 * -DFAULT_...    a planted fault
 */

#ifndef FRAMES
#define FRAMES 3
#endif

/* In lines, with the relations that layout.go checks. */
#define RING  3
#define SLACK 1
#define BULK  4
#define REPORT 1
#define ARMS_PER_SILENCE 2
#define SOCKET (ARMS_PER_SILENCE + 1) /* rings that it holds */

#define WRITER 0
#define READER 1

/* The segment. The first line of a record has a stamp, a length and payload. */
#define STAMP(p)      ((p) % RING)
#define LENGTH(p)     (RING + (p) % RING)
#define PAYLOAD(p, i) (2*RING + (p) % RING + (i))
#define PIECE(offset) (3*RING + SLACK + (offset))
#define READ          (3*RING + SLACK + BULK)
#define BULK_READ     (READ + 1)
#define ASLEEP(side)  (READ + 2 + (side))
byte memory[READ + 4];

/* Lengths: records of one and two lines, and bulk pieces of one and two. */
#define SHORT  1
#define LONG   2
#define IS_BULK(n) ((n) > LONG)
#define LINES(n)   (IS_BULK(n) -> 1 : (n))
#define PIECES(n)  ((n) - LONG)
#define PLACE_BULK(p, n) ((p) % BULK + (n) > BULK -> (p) + BULK - (p) % BULK : (p))

#define KEY 1
#define READY (memory[STAMP(pos)] == KEY + pos)

chan stores[2] = [4] of { byte, byte };

byte rings[2];    /* unread bytes in each side's socket */
bool edge[2];     /* epoll has the socket on its ready list; or self's Wake was called */
bool watching[2];
bool hungUp;      /* the writer has closed */
bool failure;     /* the reader's Duplex.failure */

inline store(address, value) { stores[me] ! address, value }
inline fence()               { empty(stores[me]) }
inline atomicStore(address, value) { d_step { fence(); memory[address] = value } }

active proctype processors() {
	byte address, value;
end:	do
	:: d_step { stores[WRITER] ? address, value; memory[address] = value; address = 0; value = 0 }
	:: d_step { stores[READER] ? address, value; memory[address] = value; address = 0; value = 0 }
	od
}

inline bell() {
	d_step {
#ifndef SELF
		assert(rings[1-me] < SOCKET); /* a ring that is dropped makes no edge */
		rings[1-me]++;
#endif
		edge[1-me] = true
	}
}

/* A load that finds the flag set is followed by a swap, which decides. */
inline takeAndRing() {
	if
	:: d_step { memory[ASLEEP(1-me)]; memory[ASLEEP(1-me)] = 0 }; bell()
	:: !memory[ASLEEP(1-me)]
	fi
}

inline Disarm() { atomicStore(ASLEEP(me), 0) }

#define SEES_HANGUP (me == READER && hungUp)

inline silence() {
	d_step {
		failure = failure || SEES_HANGUP && rings[me] == 0;
		rings[me] = 0
	}
}

/* What shm's Arm does before the ring's. */
inline armDoorbell() {
#ifdef SELF
	skip
#else
	if
	:: arms + 1 == ARMS_PER_SILENCE || !watching[me] ->
#ifndef FAULT_LATE_SILENCE
		silence();
#endif
		d_step { /* WatchEach reports what is so already */
			edge[me] = edge[me] || !watching[me] && (rings[me] > 0 || SEES_HANGUP);
			watching[me] = true;
			arms = (arms + 1) % ARMS_PER_SILENCE
		}
	:: else -> arms++
	fi
#endif
}

/* The engine may poll an armed link again for reasons of its own, but nothing
 * relies on that. epoll drops an edge whose bytes have been read since. */
inline sleep() {
#ifdef FAULT_LATE_SILENCE
	silence();
#endif
	if
	:: skip
	:: skip ->
		d_step {
#ifdef SELF
			edge[me];
#else
			edge[me] && (rings[me] > 0 || SEES_HANGUP);
			watching[me] = !SEES_HANGUP;
#endif
			edge[me] = false
		}
	fi
}

#define FITS (end <= limit && bulkEnd <= bulkLimit)

inline refresh() {
	d_step { assert(pos - memory[READ] <= RING); limit = memory[READ] + RING };
	d_step { assert(bulkPos - memory[BULK_READ] <= BULK); bulkLimit = memory[BULK_READ] + BULK }
}

inline waitForRoom() {
	if
	:: skip -> /* spins */
		end <= memory[READ] + RING && bulkEnd <= memory[BULK_READ] + BULK
	:: skip -> /* Arm(true) */
		armDoorbell();
		atomicStore(ASLEEP(me), 1);
#ifndef FAULT_NO_LOOK_FOR_ROOM
		refresh();
#endif
		if
		:: FITS
		:: else -> sleep()
		fi;
		Disarm()
	fi
}

active proctype writer() {
	byte me = WRITER, id = 1, n, pos, end, bulkPos, bulkEnd, limit = RING, bulkLimit = BULK, arms;

	do
	:: id > FRAMES -> break
	:: else ->
		atomic {
			if
#ifdef BULK_FRAMES
			:: n = LONG + 1
			:: n = LONG + 2
#else
			:: n = SHORT
			:: n = LONG
#endif
			fi;
			end = pos + LINES(n);
			bulkEnd = (IS_BULK(n) -> PLACE_BULK(bulkPos, PIECES(n)) + PIECES(n) : 0)
		};
		do
		:: FITS -> break
		:: else ->
			refresh();
			if
			:: FITS
			:: else -> waitForRoom()
			fi
		od;

		atomic {
#ifdef FAULT_STAMP_FIRST
			store(STAMP(pos), KEY + pos);
#endif
			if
			:: IS_BULK(n) ->
				store(PIECE((bulkEnd - PIECES(n)) % BULK), id);
				if
				:: PIECES(n) == 2 -> store(PIECE((bulkEnd - 1) % BULK), id)
				:: else
				fi;
				bulkPos = bulkEnd
			:: n == LONG -> store(PAYLOAD(pos, 1), id); store(PAYLOAD(pos, 0), id)
			:: n == SHORT -> store(PAYLOAD(pos, 0), id)
			fi;
			store(LENGTH(pos), n);
			store(STAMP(pos), KEY + pos);
			pos = end; n = 0; bulkEnd = 0; id++
		};
#ifndef FAULT_NO_SEND_FENCE
		fence();
#endif
		takeAndRing()
	od;

	fence(); /* a system call, or a lock */
#ifdef SELF
	failure = true;
#endif
	d_step { hungUp = true; edge[READER] = true }
}

inline report() {
	if
	:: reported == pos
	:: else ->
		d_step { atomicStore(BULK_READ, bulkPos); reported = pos; due = pos + REPORT };
#ifdef FAULT_NO_REPORT_FENCE
		store(READ, pos);
#else
		atomicStore(READ, pos);
#endif
		takeAndRing()
	fi
}

inline waitForFrame() {
	if
	:: !hungUp -> /* spins */
		READY || hungUp
	:: skip -> /* Arm(false) */
		armDoorbell();
		report();
#ifdef FAULT_NO_ARM_FENCE
		store(ASLEEP(me), 1);
#else
		atomicStore(ASLEEP(me), 1);
#endif
		if
#ifndef FAULT_NO_LOOK_FOR_FRAME
		:: READY
#endif
		:: else ->
			if
			:: failure
			:: else -> sleep()
			fi
		fi;
		Disarm()
	fi
}

/* Clearing what has been read is the model's alone: it spares states. */
inline expect(address) { assert(memory[address] == id); memory[address] = 0 }

active proctype reader() {
	byte me = READER, id = 1, n, at, pos, bulkPos, due, reported, arms;

	do
	:: if
	   :: pos > due -> report()
	   :: else
	   fi;
	   if
	   :: READY ->
		d_step {
			n = memory[LENGTH(pos)];
			assert(n != 0);
			memory[LENGTH(pos)] = 0;
			at = pos;
			pos = pos + LINES(n);
			if
			:: IS_BULK(n) ->
				at = PLACE_BULK(bulkPos, PIECES(n));
				bulkPos = at + PIECES(n);
#ifndef FAULT_LAZY_BULK_REPORT
				due = 0
#endif
			:: else
			fi
		};
#ifdef FAULT_EARLY_REPORT
		report();
#endif
		d_step { /* the engine uses the frame where it lies, until the next call */
			if
			:: n == SHORT    -> expect(PAYLOAD(at, 0))
			:: n == LONG     -> expect(PAYLOAD(at, 0)); expect(PAYLOAD(at, 1))
			:: n == LONG + 1 -> expect(PIECE(at % BULK))
			:: n == LONG + 2 -> expect(PIECE(at % BULK)); expect(PIECE(at % BULK + 1))
			fi;
			n = 0; at = 0; id++
		}
	   :: else ->
		if
		:: failure ->
			if
#ifndef FAULT_NO_LOOK_AFTER_FAILURE
			:: READY
#endif
			:: else -> break
			fi
		:: else -> waitForFrame()
		fi
	   fi
	od;
	assert(id == FRAMES + 1)
}
