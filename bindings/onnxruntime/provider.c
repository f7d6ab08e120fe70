/* What ONNX Runtime calls: the library's two entry points, the factory, and a session's provider. */
#include "fused_node.h"
#include "partition.h"

#define EXPORTED __attribute__((visibility("default")))

/* ---- The provider */

typedef struct Provider {
    OrtEp base;
    Pool pool; /* It owns the fused nodes too. */
    const Settings *settings;
} Provider;

static const char *ORT_API_CALL provider_name(const OrtEp *self) {
    return PROVIDER_NAME;
}

typedef struct Offer {
    const Provider *provider;
    const OrtGraph *graph;
    OrtEpGraphSupportInfo *claims;
} Offer;

static void take_offer(Pool *scratch, void *user) {
    const Offer *offer = user;
    partition_claim(scratch, offer->provider->settings, offer->graph, offer->claims);
}

static OrtStatus *ORT_API_CALL get_capability(OrtEp *self, const OrtGraph *graph,
                                              OrtEpGraphSupportInfo *claims) {
    return ep_attempt(take_offer, &(Offer){(Provider *)self, graph, claims});
}

typedef struct Group {
    Provider *provider;
    const OrtGraph *graph;
    const OrtNode *node;
    OrtNodeComputeInfo **result;
} Group;

static void load_group(Pool *scratch, void *user) {
    const Group *group = user;
    Provider *provider = group->provider;
    *group->result =
        fused_node_create(&provider->pool, scratch, provider->settings, group->graph, group->node);
}

static OrtStatus *ORT_API_CALL compile(OrtEp *self, const OrtGraph **graphs, const OrtNode **nodes,
                                       size_t count, OrtNodeComputeInfo **results, OrtNode **context_nodes) {
    OrtStatus *status = NULL;
    for (size_t i = 0; i < count && !status; i++)
        status = ep_attempt(load_group, &(Group){(Provider *)self, graphs[i], nodes[i], &results[i]});
    return status;
}

/* They go with the provider, which ONNX Runtime releases next. */
static void ORT_API_CALL keep_fused_nodes(OrtEp *self, OrtNodeComputeInfo **nodes, size_t count) {
}

typedef struct Session {
    const OrtSessionOptions *options;
    const OrtLogger *logger;
    Pool pool;
    Provider *provider;
} Session;

static void open_session(Pool *scratch, void *user) {
    Session *session = user;
    Provider *provider = session->provider = POOL_NEW(&session->pool, Provider, 1);
    provider->base = (OrtEp){NEEDED_API_VERSION, .GetName = provider_name, .GetCapability = get_capability,
                             .Compile = compile, .ReleaseNodeComputeInfos = keep_fused_nodes};
    provider->settings = settings_create(&session->pool, session->options, session->logger);
    provider->pool = session->pool;
}

/* ---- The factory */

static OrtStatus *ORT_API_CALL create_provider(OrtEpFactory *self, const OrtHardwareDevice *const *devices,
                                               const OrtKeyValuePairs *const *metadata, size_t count,
                                               const OrtSessionOptions *options, const OrtLogger *logger,
                                               OrtEp **result) {
    Session session = {options, logger};
    OrtStatus *status = ep_attempt(open_session, &session);
    if (status)
        pool_release(&session.pool);
    *result = status ? NULL : &session.provider->base;
    return status;
}

static void ORT_API_CALL release_provider(OrtEpFactory *self, OrtEp *provider) {
    pool_release(&((Provider *)provider)->pool);
}

/* Tensors come and go in host memory, so the one device on offer is the CPU. OpenCL's devices need not be
 * among those that ONNX Runtime knows, and the option "device" chooses one of them. */
static OrtStatus *ORT_API_CALL offer_devices(OrtEpFactory *self, const OrtHardwareDevice *const *devices,
                                             size_t count, OrtEpDevice **offered, size_t room,
                                             size_t *offered_count) {
    *offered_count = 0;
    for (size_t i = 0; i < count && room > 0; i++) {
        if (ort->HardwareDevice_Type(devices[i]) != OrtHardwareDeviceType_CPU)
            continue;
        OrtStatus *status = ort->GetEpApi()->CreateEpDevice(self, devices[i], NULL, NULL, offered);
        *offered_count = !status;
        return status;
    }
    return NULL;
}

static const char *ORT_API_CALL factory_name(const OrtEpFactory *self) {
    return PROVIDER_NAME;
}

static const char *ORT_API_CALL vendor_name(const OrtEpFactory *self) {
    return "clfuse";
}

static uint32_t ORT_API_CALL no_vendor_id(const OrtEpFactory *self) {
    return 0;
}

static const char *ORT_API_CALL version(const OrtEpFactory *self) {
    return clf_version();
}

static OrtStatus *ORT_API_CALL create_no_allocator(OrtEpFactory *self, const OrtMemoryInfo *memory,
                                                   const OrtKeyValuePairs *options,
                                                   OrtAllocator **allocator) {
    *allocator = NULL;
    return NULL;
}

static void ORT_API_CALL release_no_allocator(OrtEpFactory *self, OrtAllocator *allocator) {
}

static OrtStatus *ORT_API_CALL create_no_transfer(OrtEpFactory *self, OrtDataTransferImpl **transfer) {
    *transfer = NULL;
    return NULL;
}

static bool ORT_API_CALL has_no_streams(const OrtEpFactory *self) {
    return false;
}

static OrtEpFactory factory = {NEEDED_API_VERSION,
                               .GetName = factory_name,
                               .GetVendor = vendor_name,
                               .GetVendorId = no_vendor_id,
                               .GetVersion = version,
                               .GetSupportedDevices = offer_devices,
                               .CreateEp = create_provider,
                               .ReleaseEp = release_provider,
                               .CreateAllocator = create_no_allocator,
                               .ReleaseAllocator = release_no_allocator,
                               .CreateDataTransfer = create_no_transfer,
                               .IsStreamAware = has_no_streams};

/* ---- The entry points */

EXPORTED OrtStatus *CreateEpFactories(const char *registered_name, const OrtApiBase *base,
                                      const OrtLogger *logger, OrtEpFactory **factories, size_t room,
                                      size_t *count) {
    const OrtApi *api = base->GetApi(NEEDED_API_VERSION);
    *count = 0;
    if (!api)
        return base->GetApi(1)->CreateStatus(ORT_FAIL, "clfuse needs ONNX Runtime 1.24 or later");
    if (room < 1)
        return api->CreateStatus(ORT_INVALID_ARGUMENT, "clfuse: there is no room for its factory");
    ort = api;
    factories[(*count)++] = &factory;
    return NULL;
}

EXPORTED OrtStatus *ReleaseEpFactory(OrtEpFactory *released) {
    return NULL;
}
