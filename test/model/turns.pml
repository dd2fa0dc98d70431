/*
 * The hand-over of polling in internal/engine: two callers that drive, follow
 * and park, the poller with its tick, the watcher, and the command queue, on
 * one link. Each inline has the name of the Go function that it stands for.
 * Whatever the code decides by a clock or by what has paid lately is a free
 * choice here. The link is what ring.pml shows it to be.
 *
 * Checked: messages are received in order; the counts of waiters add up; and
 * when nothing can move any more, every caller has returned and no frame,
 * command or handler's message is left behind.
 *
 * Steps that touch only what mu guards are joined to their neighbours. Giving
 * up mu is a step of its own, so a command can still come after the last look.
 *
 * -DDOORBELL      the watcher sees the link's doorbell, which is the default
 * -DSELF          the link calls Wake
 * -DSENDER        an eager send leaves a frame that the link holds
 * -DHANDLER       a handler, which runs without mu, takes one caller's place
 * -DCANCEL        one caller's context may end at any time
 * -DWITHOUT_TICK  the tick never comes, so callers depend on the hand-over alone
 * -DFAULT_...     a planted fault
 */

#define POLLER 2
#define NOBODY 3

/* Receivers: 0 and 1 are callers, 2 is the handler. */
#define HANDLED 2
#ifdef HANDLER
#define FIRST    HANDLED
#define HANDLERS 1
#else
#define FIRST    0
#define HANDLERS 0
#endif
/* The first receiver is sent this many messages, and caller 1 one. */
#ifndef MESSAGES
#define MESSAGES 1
#endif

#define FOLLOWING 0
#define PARKED    1
#define SIGNALLED 2

#define POLL  1
#define FLUSH 2

/* Used without mu. */
bool mu;
chan link = [MESSAGES + 1] of { byte, byte }; /* receiver, number */
bool armed = true, doorbell, held;
byte command;
bool commands;
bool kicks, timer, beats;
byte state[2];
bool wake[2];
bool cancelled;

/* Guarded by mu. */
byte driver = NOBODY;
bool hot, outgoing, ticking, running;
bool ready[3], posted[2], listed[2], woken[2], runnable[2];
byte newest, signalled;
chan unexpected[3] = [MESSAGES] of { byte };
byte next[3];

byte calling; /* callers that have not returned for good */

#define WAITERS     (listed[0] + listed[1])
#define WANTED      (WAITERS + HANDLERS)
#define TAIL        (listed[newest] -> newest : 1 - newest)
#define DELIVERABLE (len(unexpected[HANDLED]) > 0 && !running)
#define BUSY        (hot || commands || DELIVERABLE)
#define ENDED       (me == 0 && cancelled)
#define YIELDS      (me == POLLER -> signalled != 0 : (runnable[0] || runnable[1]) && !worked)

inline lock() { d_step { !mu; mu = true } }

inline setTick(on) {
	d_step {
		if
		:: ticking != (on) -> ticking = (on); timer = ticking
		:: else
		fi
	}
}

inline heat() { d_step { armed = armed && hot; hot = true } }

inline sleep() {
	d_step {
		if
		:: hot && !outgoing && len(link) == 0 -> armed = true; hot = false
		:: else
		fi
	}
}

inline signal(w) {
	listed[w] = false;
	newest = 0;
	signalled++;
	woken[w] = state[w] == PARKED;
	state[w] = SIGNALLED;
	assert(!wake[w]); /* the send would block under mu */
	wake[w] = woken[w]
}

inline rouse() {
	d_step {
		if
		:: !BUSY || driver != NOBODY && !running || signalled != 0
		:: else ->
			if
			:: WAITERS != 0 -> to = TAIL; signal(to); to = 0
			:: else -> kicks = true
			fi
		fi
	}
}

inline handOver() {
	if
	:: driver != NOBODY || !BUSY
	:: else ->
		if
		:: sleep() /* calls are sparse */
		:: skip
		fi;
		if
		:: !BUSY
		:: else ->
			setTick(true);
			if
#ifndef FAULT_NO_SUCCESSOR
			:: WANTED != 0 -> rouse()
#endif
#ifndef WITHOUT_TICK
			:: skip /* the waiters are stale */
#else
			:: else
#endif
			fi
		fi
	fi
}

inline unlock() {
#ifndef FAULT_NO_HAND_OVER
	atomic {
		if
		:: !ticking || WANTED != 0 -> handOver()
		:: else
		fi
	};
#endif
	mu = false
}

inline request(what) {
	if
	:: d_step { command != 0; command = command | what }
	:: d_step { command == 0; command = what };
		commands = true;
		if
		:: lock(); rouse(); mu = false
#ifdef FAULT_NO_KICK
		:: mu
#else
		:: mu -> kicks = true
#endif
		fi
	fi
}

inline obey() {
	d_step { commands; commands = false };
	d_step { outgoing = outgoing || (command & FLUSH); command = 0; heat() }
}

inline received(by) { assert(number == next[by]); next[by]++; number = 0 }

inline satisfy(w) {
	ready[w] = true;
	if
	:: listed[w] -> signal(w)
	:: else
	fi;
	runnable[w] = woken[w]
}

/* Takes one frame for a posted receive, or for the queue. */
inline accept() {
	d_step {
		link ? to, number;
		if
		:: to != HANDLED && posted[to] -> posted[to] = false; received(to); satisfy(to)
		:: else -> unexpected[to] ! number; number = 0
		fi;
		to = 0
	}
}

/* A message that the code hands over at once passes through the queue here. */
inline deliver() {
	d_step { DELIVERABLE; unexpected[HANDLED] ? number; received(HANDLED); running = true; mu = false };
	d_step { lock(); running = false }
}

/* A turn may end after any frame. */
inline progress() {
#if defined(SELF) || defined(SENDER)
	if
	:: obey()
	:: !commands
	fi;
#endif
	d_step {
		if
		:: hot && len(link) > 0 -> accept(); worked = true
		:: else
		fi;
		if
		:: hot && outgoing -> held = false; outgoing = false
		:: else
		fi
	};
#ifdef HANDLER
	if
	:: deliver(); worked = true
	:: !DELIVERABLE
	fi
#endif
}

inline harvest() {
	d_step {
		if
		:: doorbell -> doorbell = false; heat()
		:: else
		fi
	}
}

inline drive() {
	driver = me;
	do
	:: driver != me -> break
	:: driver == me ->
		progress();
		if
		:: atomic { ready[me] || YIELDS -> break }
		:: atomic {
			!(ready[me] || YIELDS) ->
			worked = false;
			if
			:: heat()                  /* beginWait */
			:: beats = true; harvest() /* keepUp */
			:: ENDED -> break
			:: driver == me ->         /* rest */
				sleep();
				if
				:: !BUSY -> break
				:: else
				fi
			fi
		   }
		:: atomic { !(ready[me] || YIELDS) -> worked = false; mu = false }; lock() /* stepAside */
		fi
	od;
	atomic {
		worked = false;
		driver = (driver == me -> NOBODY : driver);
		if
		:: !ready[me] -> setTick(BUSY)
		:: else
		fi
	}
}

inline park() {
	d_step { listed[me] = true; newest = me; state[me] = FOLLOWING; mu = false };
	if
#ifdef FAULT_PARK_BLINDLY
	:: state[me] = PARKED;
#else
	:: state[me] == SIGNALLED
	:: d_step { state[me] == FOLLOWING; state[me] = PARKED };
#endif
		wake[me] || ENDED
	fi;
	d_step {
		lock();
		if
		:: listed[me] -> listed[me] = false
		:: else -> assert(signalled > 0); signalled--
		fi;
		newest = 0; state[me] = FOLLOWING; wake[me] = false; woken[me] = false; runnable[me] = false
	}
}

inline await() {
	do
	:: if
	   :: driver != NOBODY && driver != POLLER && !running
	   :: else -> drive()
	   fi;
	   if
	   :: !ready[me] && !ENDED -> park()
	   :: else
	   fi;
	   if
	   :: ready[me] || ENDED -> break
	   :: else
	   fi
	od;
	atomic { posted[me] = false; ready[me] = false }
}

#define FAST (hot && !outgoing && !commands && link ? [eval(me), number] && len(unexpected[me]) == 0)

proctype caller(byte me; byte calls) {
	byte to, number;
	bool worked;

	do
	:: calls == 0 || ENDED -> break
	:: else ->
		atomic {
			lock();
			calls--;
			if
			:: driver == POLLER -> driver = NOBODY /* Recv */
			:: skip                                /* any other blocking call */
			fi
		};
		if
		:: d_step { FAST; link ? _, number; received(me) }
		:: d_step { len(unexpected[me]) > 0; unexpected[me] ? number; received(me) }
		:: d_step { len(unexpected[me]) == 0; posted[me] = true }; await()
		fi;
		unlock()
	od;
	calling--
}

active proctype poller() {
	byte me = POLLER, to, number;
	bool worked, ticked;

end:	do
	:: if
	   :: d_step { kicks; kicks = false }
#ifndef WITHOUT_TICK
	   :: d_step { timer; timer = false; ticked = true }
#endif
	   fi;
	   if
	   :: d_step { ticked && beats; ticked = false; beats = false };
#ifndef FAULT_TICK_NOT_RESET
		timer = true
#endif
	   :: !(ticked && beats) -> /* standIn */
		d_step { lock(); ticking = ticking && !ticked; ticked = false };
		if
		:: driver == NOBODY -> drive()
		:: else
		fi;
		setTick(BUSY);
		d_step { mu = false; beats = false }
	   fi
	od
}

#ifndef SELF
active proctype watcher() {
	byte to;
end:	do
	:: doorbell -> /* descriptorsReady */
		atomic { lock(); harvest() };
#ifndef FAULT_WATCHER_DOES_NOT_ROUSE
		rouse();
#endif
		mu = false
	od
}
#endif

active proctype peer() {
	byte to, first, second;

	do
	:: if
	   :: d_step { first < MESSAGES; link ! FIRST, first; first++ }
	   :: d_step { second == 0; link ! 1, 0; second++ }
	   :: first == MESSAGES && second == 1 -> break
	   fi;
	   if
	   :: d_step { armed; armed = false };
#ifdef SELF
		request(POLL)
#else
		doorbell = true
#endif
	   :: !armed
	   fi
	od
}

#ifdef SENDER
active proctype sender() {
	byte to;
	held = true;
	request(FLUSH)
}
#endif

init {
	atomic {
		calling = 2 - HANDLERS;
		run caller(1, 1);
#ifndef HANDLER
		run caller(0, MESSAGES)
#endif
	};
#ifdef CANCEL
	if
	:: cancelled = true
	:: skip
	fi;
#endif
	timeout;
	assert(calling == 0);
	assert(!mu && driver == NOBODY && signalled == 0 && WAITERS == 0);
#ifndef WITHOUT_TICK
	assert(len(link) == 0 && !held && !BUSY && len(unexpected[HANDLED]) == 0)
#endif
}
