//go:build cgo && linux && (amd64 || arm64)

#include <string.h>

#include "shim.h"

void sp_version(const sp_library *lib, unsigned *major, unsigned *minor, unsigned *release) {
	lib->ucp_get_version(major, minor, release);
}

const char *sp_explain(const sp_library *lib, int status) { return lib->ucs_status_string(status); }

int sp_context_open(const sp_library *lib, const char *transports, const char *devices, int rma, void **context) {
	void *config;
	sp_status status = lib->ucp_config_read(NULL, NULL, &config);
	if (status) return status;
	if (*transports) status = lib->ucp_config_modify(config, "TLS", transports);
	if (!status && *devices) status = lib->ucp_config_modify(config, "NET_DEVICES", devices);
	sp_ucp_params_t params = {
		.field_mask = SP_UCP_PARAM_FIELD_FEATURES | SP_UCP_PARAM_FIELD_MT_WORKERS_SHARED,
		.features = SP_UCP_FEATURE_AM | SP_UCP_FEATURE_TAG | SP_UCP_FEATURE_WAKEUP | (rma ? SP_UCP_FEATURE_RMA : 0),
		.mt_workers_shared = 1,
	};
	if (!status) status = lib->ucp_init_version(SP_VERSION_MAJOR, SP_VERSION_MINOR, &params, config, context);
	lib->ucp_config_release(config);
	return status;
}

void sp_context_close(const sp_library *lib, void *context) { lib->ucp_cleanup(context); }

char *sp_describe(void (*print)(void *, FILE *), void *object) {
	char *text = NULL;
	size_t length;
	FILE *stream = open_memstream(&text, &length);
	if (!stream) return NULL;
	print(object, stream);
	fclose(stream);
	return text;
}

int sp_map(const sp_library *lib, void *context, uintptr_t address, size_t length, unsigned prot, void **handle, char *key, size_t *key_length) {
	sp_ucp_mem_map_params_t params = {
		.field_mask = SP_UCP_MEM_MAP_PARAM_FIELD_ADDRESS | SP_UCP_MEM_MAP_PARAM_FIELD_LENGTH |
			SP_UCP_MEM_MAP_PARAM_FIELD_PROT | SP_UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
		.address = (void *)address,
		.length = length,
		.prot = prot,
		.memory_type = SP_UCS_MEMORY_TYPE_HOST,
	};
	sp_status status = lib->ucp_mem_map(context, &params, handle);
	if (status) return status;
	void *packed;
	size_t room = *key_length;
	if (!(status = lib->ucp_rkey_pack(context, *handle, &packed, key_length))) {
		if (*key_length > room) status = SP_UCS_ERR_EXCEEDS_LIMIT;
		else memcpy(key, packed, *key_length);
		lib->ucp_rkey_buffer_release(packed);
	}
	if (status) lib->ucp_mem_unmap(context, *handle);
	return status;
}

int sp_unmap(const sp_library *lib, void *context, void *handle) { return lib->ucp_mem_unmap(context, handle); }
