// An imitation of the driver. It exports only the current version of each function.
// A device address is a host address with bits set that make it fault. A copy moves
// nothing until it is waited for, or its event is queried twice.
//
// Variables make it play what the binding cannot ask for:
//   FAKECUDA_FAIL=FUNCTION:CODE  that function fails
//   FAKECUDA_KIND=KIND           cuMemAlloc makes managed, pool, foreign or sparse memory
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef CUDA_VERSION
typedef int CUresult, CUdevice, CUdevice_attribute, CUpointer_attribute, CUstreamCaptureMode;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct { char reserved[64]; } CUipcMemHandle;
enum {
	CUDA_SUCCESS, CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_NOT_INITIALIZED,
	CUDA_ERROR_NO_DEVICE = 100, CUDA_ERROR_INVALID_DEVICE, CUDA_ERROR_INVALID_CONTEXT = 201,
	CUDA_ERROR_INVALID_HANDLE = 400, CUDA_ERROR_NOT_FOUND = 500, CUDA_ERROR_NOT_READY = 600,
};
enum {
	CU_POINTER_ATTRIBUTE_CONTEXT = 1, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_BUFFER_ID = 7,
	CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
	CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE, CU_POINTER_ATTRIBUTE_MAPPED,
};
enum {
	CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING = 41, CU_MEMORYTYPE_HOST = 1, CU_MEMORYTYPE_DEVICE = 2,
	CU_STREAM_NON_BLOCKING = 1, CU_EVENT_BLOCKING_SYNC = 1, CU_EVENT_DISABLE_TIMING = 2,
	CU_MEMHOSTALLOC_PORTABLE = 1, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1,
	CU_STREAM_CAPTURE_MODE_GLOBAL = 0, CU_STREAM_CAPTURE_MODE_RELAXED = 2,
};
#endif

#define DEVICES 2
#define DEVICE_BITS (0x0deaULL << 48)
#define CAPACITY (64ULL << 30)

struct CUctx_st { int device, retained; };
struct CUstream_st { CUcontext context; };
struct CUevent_st { CUcontext context; uint64_t after; int queried; };

enum kind { PLAIN, MANAGED, POOL, FOREIGN, SPARSE, PINNED, IMPORTED };
static const char *const kinds[] = {"", "managed", "pool", "foreign", "sparse"};

// The serial makes each handle of one allocation differ, as nothing forbids.
struct handle { int32_t pid, fd; uint64_t inode, serial; };

struct block {
	struct block *next;
	enum kind kind;
	CUcontext context;
	CUdeviceptr base;
	char *bytes;
	size_t size;
	uint64_t id, inode;
	int fd, opens;
};

struct copy { struct copy *next; char *dst, *src; size_t n; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int initialised;
static struct CUctx_st primary[DEVICES] = {{0}, {1}}, foreign;
static struct block *blocks;
static struct copy *queue, **tail = &queue;
static uint64_t serial, started, ended;

static __thread CUcontext current;
static __thread CUstreamCaptureMode capture = CU_STREAM_CAPTURE_MODE_GLOBAL;

#define INSIST(fact) if (!(fact)) { fprintf(stderr, "fake libcuda: %s insists on %s\n", __func__, #fact); abort(); }
#define WANT(fact, error) if (!(fact)) return CUDA_ERROR_##error

static CUresult planted(const char *function) {
	const char *fail = getenv("FAKECUDA_FAIL");
	size_t n = strlen(function);
	return fail && !strncmp(fail, function, n) && fail[n] == ':' ? atoi(fail + n + 1) : CUDA_SUCCESS;
}

static void unlock(int *unused) { pthread_mutex_unlock(&lock); }

// ENTER holds the lock until its function returns.
#define ENTER \
	__attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock); \
	if (planted(__func__)) return planted(__func__); \
	WANT(initialised, NOT_INITIALIZED)

// Another thread is taken to be capturing a graph at all times.
#define IN_CONTEXT ENTER; WANT(current, INVALID_CONTEXT); INSIST(capture == CU_STREAM_CAPTURE_MODE_RELAXED)

CUresult cuGetErrorName(CUresult code, const char **name) {
#define NAME(error) if (code == error) { *name = #error; return CUDA_SUCCESS; }
	NAME(CUDA_ERROR_INVALID_VALUE) NAME(CUDA_ERROR_OUT_OF_MEMORY) NAME(CUDA_ERROR_NO_DEVICE)
	NAME(CUDA_ERROR_INVALID_CONTEXT) NAME(CUDA_ERROR_INVALID_HANDLE) NAME(CUDA_ERROR_NOT_FOUND)
	*name = NULL;
	return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned flags) {
	INSIST(flags == 0);
	CUresult result = planted(__func__);
	if (!result) initialised = 1;
	return result;
}

// A device's handle differs from its ordinal here, so that they cannot be mixed up.
#define HANDLE_OF_FIRST 100
#define ON_DEVICE ENTER; device -= HANDLE_OF_FIRST; WANT(device >= 0 && device < DEVICES, INVALID_DEVICE)

CUresult cuDeviceGetCount(int *n) { ENTER; *n = DEVICES; return CUDA_SUCCESS; }

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
	ENTER;
	WANT(ordinal >= 0 && ordinal < DEVICES, INVALID_DEVICE);
	*device = HANDLE_OF_FIRST + ordinal;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
	ON_DEVICE;
	snprintf(name, size, "Imitation %d", device);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
	ON_DEVICE;
	INSIST(attribute == CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING);
	*value = 1;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
	ON_DEVICE;
	*context = &primary[device];
	primary[device].retained++;
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
	ON_DEVICE;
	INSIST(primary[device].retained-- > 0);
	return CUDA_SUCCESS;
}

// Nothing else uses CUDA in a test, so a context that is current was left behind.
CUresult cuCtxPushCurrent_v2(CUcontext context) {
	ENTER;
	INSIST(context >= primary && context < primary + DEVICES && context->retained);
	INSIST(!current && capture == CU_STREAM_CAPTURE_MODE_GLOBAL);
	current = context;
	return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
	INSIST(current);
	*context = current;
	current = NULL;
	return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
	CUstreamCaptureMode was = capture;
	capture = *mode;
	*mode = was;
	return CUDA_SUCCESS;
}

static void run_through(uint64_t last) {
	for (; ended < last; ended++) {
		struct copy *c = queue;
		memcpy(c->dst, c->src, c->n);
		if (!(queue = c->next)) tail = &queue;
		free(c);
	}
}

CUresult cuCtxSynchronize(void) { IN_CONTEXT; run_through(started); return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream stream) { IN_CONTEXT; INSIST(stream); run_through(started); return CUDA_SUCCESS; }

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
	IN_CONTEXT;
	INSIST(flags == CU_STREAM_NON_BLOCKING);
	*stream = calloc(1, sizeof **stream);
	(*stream)->context = current;
	return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
	IN_CONTEXT;
	INSIST(flags == (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
	*event = calloc(1, sizeof **event);
	(*event)->context = current;
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
	IN_CONTEXT;
	WANT(stream && event->context == stream->context, INVALID_HANDLE);
	event->after = started;
	event->queried = 0;
	return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) { IN_CONTEXT; run_through(event->after); return CUDA_SUCCESS; }
CUresult cuEventDestroy_v2(CUevent event) { IN_CONTEXT; free(event); return CUDA_SUCCESS; }

CUresult cuEventQuery(CUevent event) {
	IN_CONTEXT;
	WANT(ended >= event->after || event->queried++, NOT_READY);
	run_through(event->after);
	return CUDA_SUCCESS;
}

static struct block *find(CUdeviceptr p, size_t n) {
	for (struct block *b = blocks; b; b = b->next)
		if (p - b->base < b->size && n <= b->size - (p - b->base)) return b;
	return NULL;
}

// add takes over fd.
static struct block *add(enum kind kind, int fd) {
	struct stat st;
	char *bytes = fstat(fd, &st) ? MAP_FAILED : mmap(NULL, st.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED) {
		close(fd);
		return NULL;
	}
	struct block *b = malloc(sizeof *b);
	CUdeviceptr base = (uintptr_t)bytes | (kind == PINNED ? 0 : DEVICE_BITS);
	*b = (struct block){blocks, kind, kind == FOREIGN ? &foreign : current, base, bytes, st.st_size, ++serial, st.st_ino, fd, 1};
	return blocks = b;
}

static struct block *create(enum kind kind, size_t n) {
	int fd = n <= CAPACITY ? memfd_create("fakecuda", MFD_CLOEXEC) : -1;
	if (fd < 0) return NULL;
	INSIST(!ftruncate(fd, n));
	return add(kind, fd);
}

static CUresult drop(struct block *b) {
	for (struct copy *c = queue; c; c = c->next)
		INSIST((size_t)(c->dst - b->bytes) >= b->size && (size_t)(c->src - b->bytes) >= b->size);
	struct block **at = &blocks;
	while (*at != b) at = &(*at)->next;
	*at = b->next;
	munmap(b->bytes, b->size);
	close(b->fd);
	free(b);
	return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *p, size_t n) {
	IN_CONTEXT;
	WANT(n, INVALID_VALUE);
	const char *wanted = getenv("FAKECUDA_KIND");
	enum kind kind = wanted ? SPARSE : PLAIN;
	while (kind != PLAIN && strcmp(wanted, kinds[kind])) kind--;
	struct block *b = create(kind, n);
	WANT(b, OUT_OF_MEMORY);
	*p = b->base;
	return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr p) {
	IN_CONTEXT;
	struct block *b = find(p, 1);
	WANT(b && b->base == p && b->kind < PINNED, INVALID_VALUE);
	return drop(b);
}

CUresult cuMemHostAlloc(void **mem, size_t n, unsigned flags) {
	IN_CONTEXT;
	INSIST(n && flags == CU_MEMHOSTALLOC_PORTABLE);
	struct block *b = create(PINNED, n);
	WANT(b, OUT_OF_MEMORY);
	*mem = b->bytes;
	return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *mem) {
	IN_CONTEXT;
	struct block *b = find((uintptr_t)mem, 1);
	WANT(b && b->bytes == mem && b->kind == PINNED, INVALID_VALUE);
	return drop(b);
}

// The driver would take pageable memory too, and block. No caller here may rely on that.
static CUresult enqueue(CUdeviceptr dst, int to_host, CUdeviceptr src, int from_host, size_t n, CUstream stream) {
	INSIST(stream && stream->context == current);
	struct block *to = find(dst, n), *from = find(src, n);
	INSIST((!to_host || to) && (!from_host || from));
	WANT(to && from && (to->kind == PINNED) == to_host && (from->kind == PINNED) == from_host, INVALID_VALUE);
	INSIST((dst > src ? dst - src : src - dst) >= n);
	*tail = malloc(sizeof **tail);
	**tail = (struct copy){NULL, to->bytes + (dst - to->base), from->bytes + (src - from->base), n};
	tail = &(*tail)->next;
	started++;
	return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync_v2(void *dst, CUdeviceptr src, size_t n, CUstream stream) {
	IN_CONTEXT;
	return enqueue((uintptr_t)dst, 1, src, 0, n, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr dst, const void *src, size_t n, CUstream stream) {
	IN_CONTEXT;
	return enqueue(dst, 0, (uintptr_t)src, 1, n, stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr dst, CUdeviceptr src, size_t n, CUstream stream) {
	IN_CONTEXT;
	return enqueue(dst, 0, src, 0, n, stream);
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr p) {
	IN_CONTEXT;
	struct block *b = find(p, 1);
	WANT(b, NOT_FOUND);
	*base = b->base;
	*size = b->size;
	return CUDA_SUCCESS;
}

// An unknown address is no error here. Sparse memory is mapped in its first half.
CUresult cuPointerGetAttributes(unsigned n, CUpointer_attribute *names, void **values, CUdeviceptr p) {
	IN_CONTEXT;
	struct block *b = find(p, 1);
	for (unsigned i = 0; i < n; i++) {
#define ANSWER(name, type, value) case CU_POINTER_ATTRIBUTE_##name: *(type *)values[i] = b ? (value) : 0; break
		switch (names[i]) {
		ANSWER(CONTEXT, CUcontext, b->kind == POOL || b->kind == SPARSE ? NULL : b->context);
		ANSWER(MEMORY_TYPE, unsigned, b->kind == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
		ANSWER(BUFFER_ID, unsigned long long, b->id);
		ANSWER(IS_MANAGED, unsigned, b->kind == MANAGED);
		ANSWER(DEVICE_ORDINAL, int, b->context->device);
		ANSWER(IS_LEGACY_CUDA_IPC_CAPABLE, _Bool, b->kind == PLAIN || b->kind == FOREIGN);
		ANSWER(RANGE_START_ADDR, CUdeviceptr, b->base);
		ANSWER(RANGE_SIZE, size_t, b->size);
		ANSWER(MAPPED, _Bool, b->kind != SPARSE || p - b->base < b->size / 2);
		default: return CUDA_ERROR_INVALID_VALUE;
		}
	}
	return CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr p) {
	IN_CONTEXT;
	struct block *b = find(p, 1);
	INSIST(b && b->base == p && b->kind == PLAIN && b->context == current);
	struct handle h = {getpid(), b->fd, b->inode, ++serial};
	memset(out, 0, sizeof *out);
	memcpy(out->reserved + sizeof *out - sizeof h, &h, sizeof h);
	return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *p, CUipcMemHandle in, unsigned flags) {
	IN_CONTEXT;
	INSIST(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
	struct handle h;
	memcpy(&h, in.reserved + sizeof in - sizeof h, sizeof h);
	WANT(h.pid != getpid(), INVALID_CONTEXT);
	struct block *b = blocks;
	while (b && !(b->kind == IMPORTED && b->inode == h.inode && b->context == current)) b = b->next;
	if (b) {
		b->opens++;
	} else {
		char path[64], target[64] = "";
		struct stat st;
		snprintf(path, sizeof path, "/proc/%d/fd/%d", h.pid, h.fd);
		WANT(readlink(path, target, sizeof target - 1) > 0 && !strcmp(target, "/memfd:fakecuda (deleted)"), INVALID_HANDLE);
		WANT(!stat(path, &st) && st.st_ino == h.inode, INVALID_HANDLE);
		WANT(b = add(IMPORTED, open(path, O_RDWR | O_CLOEXEC)), INVALID_HANDLE);
	}
	*p = b->base;
	return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr p) {
	IN_CONTEXT;
	struct block *b = find(p, 1);
	WANT(b && b->base == p && b->kind == IMPORTED, INVALID_VALUE);
	WANT(b->context == current, INVALID_CONTEXT);
	return --b->opens ? CUDA_SUCCESS : drop(b);
}
