//go:build cgo && linux && (amd64 || arm64)

#include <sched.h>
#include <string.h>
#include <time.h>

#include "shim.h"

enum {
	ON_HOST = SP_UCP_OP_ATTR_FIELD_MEMORY_TYPE,
	WITH_CALLBACK = SP_UCP_OP_ATTR_FIELD_CALLBACK | SP_UCP_OP_ATTR_FIELD_USER_DATA,
	// A forced close does not wait for the peer, so this bound is for safety only.
	CLOSE_MS = 1000,
	// The longest wait for a connection that is being made, before it is closed.
	SETTLE_MS = 200,
	// The most turns that go into emptying the transports before a close.
	DRAIN_TURNS = 1024,
};

static int fail(sp_worker *w, int status) {
	if (!w->status) w->status = status;
	return status;
}

// The calls that end in _nbx return NULL, a failure or a request.
static int is_failure(void *result) { return (uintptr_t)result >= (uintptr_t)SP_UCS_ERR_LAST; }

static void queue(sp_worker *w, int kind, int id, size_t length) {
	w->events[w->tail++ % SP_EVENTS] = (sp_event){kind, id, length};
}

static sp_status on_message(void *arg, const void *header, size_t header_length, void *data, size_t length, const sp_ucp_am_recv_param_t *param) {
	sp_ticket *channel = arg;
	sp_worker *w = channel->worker;
	if (param->recv_attr & SP_UCP_AM_RECV_ATTR_FLAG_RNDV || length > SP_MESSAGE_BYTES || !w->inbox_free) {
		fail(w, SP_UCS_ERR_EXCEEDS_LIMIT);
		return SP_UCS_OK;
	}
	int id = w->inbox_stack[--w->inbox_free];
	w->heard = 1;
	memcpy(w->inbox[id], data, length);
	queue(w, channel->id, id, length);
	return SP_UCS_OK;
}

static void on_sent(void *request, sp_status status, void *arg) {
	sp_ticket *buffer = arg;
	sp_worker *w = buffer->worker;
	if (!fail(w, status)) w->spoken = 1;
	w->outbox_stack[w->outbox_free++] = buffer->id;
	w->busy--;
	w->lib->ucp_request_free(request);
}

// This may run before the call that made the request has returned it.
static void on_transferred(void *request, sp_status status, void *arg) {
	sp_ticket *transfer = arg;
	sp_worker *w = transfer->worker;
	w->busy--;
	if (!fail(w, status)) queue(w, SP_TRANSFERRED, transfer->id, 0);
}

static void on_received(void *request, sp_status status, const sp_ucp_tag_recv_info_t *info, void *arg) {
	sp_transfer *t = arg;
	if (!status && info->length != t->length) status = SP_UCS_ERR_MESSAGE_TRUNCATED;
	on_transferred(request, status, arg);
}

static void on_failure(void *arg, void *ep, sp_status status) { fail(arg, status); }

int sp_worker_open(sp_worker *w, const sp_library *lib, void *context, int *descriptor) {
	w->lib = lib;
	for (int i = SP_INBOX; i--;) w->inbox_stack[w->inbox_free++] = i;
	for (int i = SP_OUTBOX; i--;) {
		w->outbox_stack[w->outbox_free++] = i;
		w->sends[i] = (sp_ticket){w, i};
	}
	sp_ucp_worker_params_t params = {SP_UCP_WORKER_PARAM_FIELD_THREAD_MODE, SP_UCS_THREAD_MODE_SERIALIZED};
	void *worker;
	sp_status status = lib->ucp_worker_create(context, &params, &worker);
	if (status) return status;
	w->worker = worker;
	for (int i = 0; i < SP_CHANNELS && !status; i++) {
		w->channels[i] = (sp_ticket){w, i};
		sp_ucp_am_handler_param_t handler = {
			.field_mask = SP_UCP_AM_HANDLER_PARAM_FIELD_ID | SP_UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
				SP_UCP_AM_HANDLER_PARAM_FIELD_CB | SP_UCP_AM_HANDLER_PARAM_FIELD_ARG,
			.id = i,
			.flags = SP_UCP_AM_FLAG_WHOLE_MSG,
			.cb = on_message,
			.arg = &w->channels[i],
		};
		status = lib->ucp_worker_set_am_recv_handler(worker, &handler);
	}
	return status ? status : lib->ucp_worker_get_efd(worker, descriptor);
}

int sp_address(sp_worker *w, char *into, size_t *length) {
	void *address;
	size_t room = *length;
	sp_status status = w->lib->ucp_worker_get_address(w->worker, &address, length);
	if (status) return status;
	if (*length > room) status = SP_UCS_ERR_EXCEEDS_LIMIT;
	else memcpy(into, address, *length);
	w->lib->ucp_worker_release_address(w->worker, address);
	return status;
}

int sp_connect(sp_worker *w, const char *address) {
	sp_ucp_ep_params_t params = {
		.field_mask = SP_UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | SP_UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | SP_UCP_EP_PARAM_FIELD_ERR_HANDLER,
		.address = address,
		.err_mode = SP_UCP_ERR_HANDLING_MODE_PEER,
		.err_handler = {on_failure, w},
	};
	void *ep;
	sp_status status = w->lib->ucp_ep_create(w->worker, &params, &ep);
	if (!status) w->ep = ep;
	return fail(w, status);
}

int sp_send(sp_worker *w, int channel, const void *head, size_t head_length, const void *body, size_t body_length) {
	if (w->status) return w->status;
	if (!w->outbox_free || head_length + body_length > SP_MESSAGE_BYTES) return fail(w, SP_UCS_ERR_EXCEEDS_LIMIT);
	int id = w->outbox_stack[--w->outbox_free];
	if (head_length) memcpy(w->outbox[id], head, head_length);
	if (body_length) memcpy(w->outbox[id] + head_length, body, body_length);
	sp_ucp_request_param_t param = {
		.op_attr_mask = ON_HOST | WITH_CALLBACK | SP_UCP_OP_ATTR_FIELD_FLAGS,
		.flags = SP_UCP_AM_SEND_FLAG_EAGER,
		.cb = on_sent,
		.user_data = &w->sends[id],
	};
	void *result = w->lib->ucp_am_send_nbx(w->ep, channel, NULL, 0, w->outbox[id], head_length + body_length, &param);
	if (result && !is_failure(result)) {
		w->busy++;
		return SP_UCS_INPROGRESS;
	}
	w->outbox_stack[w->outbox_free++] = id;
	if (!result) w->spoken = 1;
	return fail(w, (intptr_t)result);
}

unsigned sp_progress(sp_worker *w) { return w->worker ? w->lib->ucp_worker_progress(w->worker) : 0; }

int sp_arm(sp_worker *w) {
	sp_status status = w->lib->ucp_worker_arm(w->worker);
	return status == SP_UCS_ERR_BUSY ? status : fail(w, status);
}

static sp_ucp_request_param_t begin(sp_worker *w, int id, int receives, size_t length) {
	sp_transfer *t = &w->transfers[id];
	*t = (sp_transfer){.ticket = {w, id}, .length = length, .receives = receives};
	w->busy++;
	return (sp_ucp_request_param_t){
		.op_attr_mask = ON_HOST | WITH_CALLBACK | SP_UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
		.cb = receives ? (void *)on_received : (void *)on_transferred,
		.user_data = t,
	};
}

static int begun(sp_worker *w, int id, void *result) {
	if (!result || is_failure(result)) on_transferred(NULL, (intptr_t)result, &w->transfers[id]);
	else w->transfers[id].request = result;
	return w->status;
}

int sp_tagged(sp_worker *w, int id, int receives, uint64_t tag, uintptr_t address, size_t length) {
	if (w->status) return w->status;
	sp_ucp_request_param_t param = begin(w, id, receives, length);
	if (receives) return begun(w, id, w->lib->ucp_tag_recv_nbx(w->worker, (void *)address, length, tag, UINT64_MAX, &param));
	return begun(w, id, w->lib->ucp_tag_send_nbx(w->ep, (void *)address, length, tag, &param));
}

int sp_direct(sp_worker *w, int id, int reads, const char *packed, uint64_t remote, uintptr_t address, size_t length) {
	if (w->status) return w->status;
	void *key;
	sp_status status = w->lib->ucp_ep_rkey_unpack(w->ep, packed, &key);
	if (status) return fail(w, status);
	sp_ucp_request_param_t param = begin(w, id, 0, length);
	w->transfers[id].key = key;
	if (reads) return begun(w, id, w->lib->ucp_get_nbx(w->ep, (void *)address, length, remote, key, &param));

	// A put is known to have arrived only by a flush, which also completes it here.
	sp_ucp_request_param_t plain = {.op_attr_mask = ON_HOST};
	void *result = w->lib->ucp_put_nbx(w->ep, (void *)address, length, remote, key, &plain);
	if (is_failure(result)) return begun(w, id, result);
	if (result) w->lib->ucp_request_free(result);
	param.op_attr_mask = WITH_CALLBACK;
	return begun(w, id, w->lib->ucp_ep_flush_nbx(w->ep, &param));
}

void sp_finish(sp_worker *w, int id) {
	sp_transfer *t = &w->transfers[id];
	if (t->request) w->lib->ucp_request_free(t->request);
	if (t->key) w->lib->ucp_rkey_destroy(t->key);
	t->request = t->key = NULL;
}

static int64_t now_ms(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}

static void await(sp_worker *w, void *request) {
	if (!request || is_failure(request)) return;
	for (int64_t end = now_ms() + CLOSE_MS; w->lib->ucp_request_check_status(request) == SP_UCS_INPROGRESS && now_ms() < end;) {
		if (!sp_progress(w)) sched_yield();
	}
	w->lib->ucp_request_free(request);
}

static void drain(sp_worker *w) {
	for (int i = 0; i < DRAIN_TURNS && sp_progress(w); i++) {}
}

// UCX 1.13 may abort if either side leaves while TCP connects. That is over
// when a message has gone each way.
static void settle(sp_worker *w) {
	int64_t end = now_ms() + SETTLE_MS;
	while (!(w->heard && w->spoken) && !w->status && now_ms() < end) {
		if (!sp_progress(w)) sched_yield();
	}
}

void sp_halt(sp_worker *w) {
	if (!w->worker) return;
	sp_ucp_request_param_t force = {.op_attr_mask = SP_UCP_OP_ATTR_FIELD_FLAGS, .flags = SP_UCP_EP_CLOSE_FLAG_FORCE};
	for (sp_transfer *t = w->transfers; t < w->transfers + SP_TRANSFERS; t++) {
		if (t->request && t->receives) w->lib->ucp_request_cancel(w->worker, t->request);
	}
	if (w->ep) {
		settle(w);
		// A socket that is closed with bytes unread takes back what it has sent.
		if (w->heard) drain(w);
		await(w, w->lib->ucp_ep_close_nbx(w->ep, &force));
		if (w->heard) drain(w);
	}
	for (int id = 0; id < SP_TRANSFERS; id++) sp_finish(w, id);
	w->lib->ucp_worker_destroy(w->worker);
	w->worker = w->ep = NULL;
	fail(w, SP_UCS_ERR_CANCELED);
}
