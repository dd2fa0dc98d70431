// What the plugin uses of UCP's binary interface, so that a build needs no header
// of UCX's. A structure ends at the last member that its mask can name here.
// abi_test.go compares each declaration with the real one.

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef int8_t sp_status;

enum {
	SP_UCS_OK = 0,
	SP_UCS_INPROGRESS = 1,
	SP_UCS_ERR_NO_MEMORY = -4,
	SP_UCS_ERR_MESSAGE_TRUNCATED = -9,
	SP_UCS_ERR_BUSY = -15,
	SP_UCS_ERR_CANCELED = -16,
	SP_UCS_ERR_EXCEEDS_LIMIT = -21,
	SP_UCS_ERR_LAST = -100,
	SP_UCS_THREAD_MODE_SERIALIZED = 1,
	SP_UCS_MEMORY_TYPE_HOST = 0,
	SP_UCP_PARAM_FIELD_FEATURES = 1,
	SP_UCP_PARAM_FIELD_MT_WORKERS_SHARED = 32,
	SP_UCP_FEATURE_TAG = 1,
	SP_UCP_FEATURE_RMA = 2,
	SP_UCP_FEATURE_WAKEUP = 16,
	SP_UCP_FEATURE_AM = 64,
	SP_UCP_WORKER_PARAM_FIELD_THREAD_MODE = 1,
	SP_UCP_EP_PARAM_FIELD_REMOTE_ADDRESS = 1,
	SP_UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE = 2,
	SP_UCP_EP_PARAM_FIELD_ERR_HANDLER = 4,
	SP_UCP_ERR_HANDLING_MODE_PEER = 1,
	SP_UCP_EP_CLOSE_FLAG_FORCE = 1,
	SP_UCP_OP_ATTR_FIELD_CALLBACK = 2,
	SP_UCP_OP_ATTR_FIELD_USER_DATA = 4,
	SP_UCP_OP_ATTR_FIELD_FLAGS = 16,
	SP_UCP_OP_ATTR_FIELD_MEMORY_TYPE = 64,
	SP_UCP_OP_ATTR_FLAG_NO_IMM_CMPL = 65536,
	SP_UCP_AM_SEND_FLAG_EAGER = 2,
	SP_UCP_AM_RECV_ATTR_FLAG_RNDV = 131072,
	SP_UCP_AM_FLAG_WHOLE_MSG = 1,
	SP_UCP_AM_HANDLER_PARAM_FIELD_ID = 1,
	SP_UCP_AM_HANDLER_PARAM_FIELD_FLAGS = 2,
	SP_UCP_AM_HANDLER_PARAM_FIELD_CB = 4,
	SP_UCP_AM_HANDLER_PARAM_FIELD_ARG = 8,
	SP_UCP_MEM_MAP_PARAM_FIELD_ADDRESS = 1,
	SP_UCP_MEM_MAP_PARAM_FIELD_LENGTH = 2,
	SP_UCP_MEM_MAP_PARAM_FIELD_PROT = 8,
	SP_UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE = 16,
	SP_UCP_MEM_MAP_PROT_LOCAL_READ = 1,
	SP_UCP_MEM_MAP_PROT_LOCAL_WRITE = 2,
	SP_UCP_MEM_MAP_PROT_REMOTE_READ = 256,
	SP_UCP_MEM_MAP_PROT_REMOTE_WRITE = 512,
};

typedef struct {
	uint64_t field_mask;
	uint64_t features;
	size_t request_size;
	void *request_init;
	void *request_cleanup;
	uint64_t tag_sender_mask;
	int mt_workers_shared;
} sp_ucp_params_t;

typedef struct {
	uint64_t field_mask;
	int thread_mode;
} sp_ucp_worker_params_t;

typedef struct {
	void *cb;
	void *arg;
} sp_ucp_err_handler_t;

typedef struct {
	uint64_t field_mask;
	const void *address;
	int err_mode;
	sp_ucp_err_handler_t err_handler;
} sp_ucp_ep_params_t;

typedef struct {
	uint32_t op_attr_mask;
	uint32_t flags;
	void *request;
	void *cb;
	uint64_t datatype;
	void *user_data;
	void *reply_buffer;
	int memory_type;
} sp_ucp_request_param_t;

typedef struct {
	uint64_t field_mask;
	unsigned id;
	uint32_t flags;
	void *cb;
	void *arg;
} sp_ucp_am_handler_param_t;

typedef struct {
	uint64_t recv_attr;
} sp_ucp_am_recv_param_t;

typedef struct {
	uint64_t sender_tag;
	size_t length;
} sp_ucp_tag_recv_info_t;

typedef struct {
	uint64_t field_mask;
	void *address;
	size_t length;
	unsigned flags;
	unsigned prot;
	int memory_type;
} sp_ucp_mem_map_params_t;

// The library's functions. library.go fills them in by name.
typedef struct {
	void (*ucp_get_version)(unsigned *, unsigned *, unsigned *);
	const char *(*ucs_status_string)(sp_status);
	sp_status (*ucp_config_read)(const char *, const char *, void **);
	sp_status (*ucp_config_modify)(void *, const char *, const char *);
	void (*ucp_config_release)(void *);
	sp_status (*ucp_init_version)(unsigned, unsigned, const sp_ucp_params_t *, const void *, void **);
	void (*ucp_context_print_info)(void *, FILE *);
	void (*ucp_cleanup)(void *);
	sp_status (*ucp_worker_create)(void *, const sp_ucp_worker_params_t *, void **);
	sp_status (*ucp_worker_set_am_recv_handler)(void *, const sp_ucp_am_handler_param_t *);
	sp_status (*ucp_worker_get_efd)(void *, int *);
	sp_status (*ucp_worker_get_address)(void *, void **, size_t *);
	void (*ucp_worker_release_address)(void *, void *);
	unsigned (*ucp_worker_progress)(void *);
	sp_status (*ucp_worker_arm)(void *);
	void (*ucp_worker_destroy)(void *);
	sp_status (*ucp_ep_create)(void *, const sp_ucp_ep_params_t *, void **);
	void (*ucp_ep_print_info)(void *, FILE *);
	void *(*ucp_ep_flush_nbx)(void *, const sp_ucp_request_param_t *);
	void *(*ucp_ep_close_nbx)(void *, const sp_ucp_request_param_t *);
	void *(*ucp_am_send_nbx)(void *, unsigned, const void *, size_t, const void *, size_t, const sp_ucp_request_param_t *);
	void *(*ucp_tag_send_nbx)(void *, const void *, size_t, uint64_t, const sp_ucp_request_param_t *);
	void *(*ucp_tag_recv_nbx)(void *, void *, size_t, uint64_t, uint64_t, const sp_ucp_request_param_t *);
	sp_status (*ucp_request_check_status)(void *);
	void (*ucp_request_cancel)(void *, void *);
	void (*ucp_request_free)(void *);
	sp_status (*ucp_mem_map)(void *, const sp_ucp_mem_map_params_t *, void **);
	sp_status (*ucp_mem_unmap)(void *, void *);
	sp_status (*ucp_rkey_pack)(void *, void *, void **, size_t *);
	void (*ucp_rkey_buffer_release)(void *);
	sp_status (*ucp_ep_rkey_unpack)(void *, const void *, void **);
	void (*ucp_rkey_destroy)(void *);
	void *(*ucp_put_nbx)(void *, const void *, size_t, uint64_t, void *, const sp_ucp_request_param_t *);
	void *(*ucp_get_nbx)(void *, void *, size_t, uint64_t, void *, const sp_ucp_request_param_t *);
} sp_library;
