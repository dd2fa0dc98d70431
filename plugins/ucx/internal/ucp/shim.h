// The C half of the package. A function that returns an int returns a status of
// UCX's, unless it says otherwise. An address that crosses as an integer is that
// of pinned memory.

#include "abi.h"

enum {
	SP_VERSION_MAJOR = 1,
	SP_VERSION_MINOR = 13,
	// With its header, a message fits one segment of any of UCX's transports.
	SP_MESSAGE_BYTES = 8128,
	SP_CHANNELS = 2,
	SP_INBOX = 384,
	SP_OUTBOX = 160,
	SP_TRANSFERS = 64,
	SP_EVENTS = 512,
};

_Static_assert(SP_EVENTS >= SP_INBOX + SP_TRANSFERS, "every buffer and transfer has room for its event");

// An event's kind is the channel of a message, or this.
enum { SP_TRANSFERRED = SP_CHANNELS };

typedef struct {
	uint16_t kind, id;
	uint32_t length;
} sp_event;

struct sp_worker;

// What a callback is given: the number of a channel, a buffer or a transfer.
typedef struct {
	struct sp_worker *worker;
	int id;
} sp_ticket;

typedef struct {
	sp_ticket ticket;
	void *request, *key;
	size_t length;
	int receives;
} sp_transfer;

// Go reads and writes this between calls. UCX's callbacks run inside them only.
typedef struct sp_worker {
	const sp_library *lib;
	void *worker, *ep;
	int status; // the first failure
	int busy;   // buffers of the outbox and transfers that UCX has
	int heard;  // a message has arrived
	int spoken; // one of ours has left
	uint32_t head, tail;
	int inbox_free, outbox_free;
	uint16_t inbox_stack[SP_INBOX], outbox_stack[SP_OUTBOX];
	sp_event events[SP_EVENTS];
	sp_ticket channels[SP_CHANNELS], sends[SP_OUTBOX];
	sp_transfer transfers[SP_TRANSFERS];
	// The buffers are taken last in, first out, so few of their pages are touched.
	_Alignas(64) unsigned char inbox[SP_INBOX][SP_MESSAGE_BYTES];
	unsigned char outbox[SP_OUTBOX][SP_MESSAGE_BYTES];
} sp_worker;

// context.c
void sp_version(const sp_library *lib, unsigned *major, unsigned *minor, unsigned *release);
const char *sp_explain(const sp_library *lib, int status);
int sp_context_open(const sp_library *lib, const char *transports, const char *devices, int rma, void **context);
void sp_context_close(const sp_library *lib, void *context);
// The caller frees the text, which may be NULL.
char *sp_describe(void (*print)(void *, FILE *), void *object);
int sp_map(const sp_library *lib, void *context, uintptr_t address, size_t length, unsigned prot, void **handle, char *key, size_t *key_length);
int sp_unmap(const sp_library *lib, void *context, void *handle);

// worker.c
int sp_worker_open(sp_worker *w, const sp_library *lib, void *context, int *descriptor);
int sp_address(sp_worker *w, char *into, size_t *length);
int sp_connect(sp_worker *w, const char *address);
int sp_send(sp_worker *w, int channel, const void *head, size_t head_length, const void *body, size_t body_length);
unsigned sp_progress(sp_worker *w);
int sp_arm(sp_worker *w);
int sp_tagged(sp_worker *w, int id, int receives, uint64_t tag, uintptr_t address, size_t length);
int sp_direct(sp_worker *w, int id, int reads, const char *key, uint64_t remote, uintptr_t address, size_t length);
void sp_finish(sp_worker *w, int id);
void sp_halt(sp_worker *w);
