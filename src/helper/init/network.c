/*
 * A connection that is to leave the sandbox meets no listener. Its first packet is routed to the
 * loopback device, where a raw socket shows it to the relay, and the relay answers as the address
 * that was called (see net/relay/syn.h). So every address and port can be served or refused,
 * and none is taken from the servers inside.
 *
 * The kernel would answer first, with a reset. It cannot, because there is no route back to
 * INSIDE_ADDRESS; the relay's sockets do without one by naming the device.
 */
#include "helper/init/network.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <linux/fib_rules.h>
#include <linux/filter.h>
#include <linux/rtnetlink.h>

#include "os/socket.h"
#include "wire/network.h"

enum {
    LOOPBACK_INDEX = 1,
    TCP_TABLE = 100,
    QUEUE_BYTES = 2 << 20, /* for a burst of SYNs or questions; the kernel may give less */
};

typedef struct {
    struct nlmsghdr head;
    char body[128];
} Request;

static void add_bytes(Request *request, const void *data, size_t size)
{
    memcpy(request->body + request->head.nlmsg_len - NLMSG_HDRLEN, data, size);
    request->head.nlmsg_len += NLMSG_ALIGN(size);
}

static Request request_new(int type, int flags, const void *body, size_t size)
{
    Request request = {{NLMSG_HDRLEN, type, NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | flags}};
    add_bytes(&request, body, size);
    return request;
}

static void add_attribute(Request *request, int type, const void *data, size_t size)
{
    add_bytes(request, &(struct rtattr){RTA_LENGTH(size), type}, sizeof(struct rtattr));
    add_bytes(request, data, size);
}

static void add_inside_address(Request *request, int type)
{
    add_attribute(request, type, &(uint32_t){htonl(INSIDE_ADDRESS)}, sizeof(uint32_t));
}

static int ask_kernel(int netlink, const Request *request)
{
    struct {
        struct nlmsghdr head;
        struct nlmsgerr result;
    } reply;
    if (send(netlink, request, request->head.nlmsg_len, 0) < 0 ||
        recv(netlink, &reply, sizeof reply, 0) < 0)
        return -1;
    errno = -reply.result.error;
    return errno ? -1 : 0;
}

/* ip address add INSIDE/32 dev lo */
static int add_address(int netlink)
{
    struct ifaddrmsg body = {AF_INET, .ifa_prefixlen = 32, .ifa_index = LOOPBACK_INDEX};
    Request request = request_new(RTM_NEWADDR, 0, &body, sizeof body);
    add_inside_address(&request, IFA_LOCAL);
    return ask_kernel(netlink, &request);
}

/* ip route add default dev lo src INSIDE table TCP congctl reno */
static int add_default_route(int netlink)
{
    struct {
        struct rtattr head;
        char name[sizeof UNPACED_CONGESTION];
    } metric = {{RTA_LENGTH(sizeof metric.name), RTAX_CC_ALGO}, UNPACED_CONGESTION};
    struct rtmsg body = {AF_INET, .rtm_table = TCP_TABLE, .rtm_protocol = RTPROT_STATIC,
                         .rtm_scope = RT_SCOPE_LINK, .rtm_type = RTN_UNICAST};
    Request request = request_new(RTM_NEWROUTE, 0, &body, sizeof body);
    add_attribute(&request, RTA_OIF, &(int){LOOPBACK_INDEX}, sizeof(int));
    add_inside_address(&request, RTA_PREFSRC);
    add_attribute(&request, RTA_METRICS, &metric, sizeof metric);
    return ask_kernel(netlink, &request);
}

/* ip rule add ipproto tcp table TCP. All else has no route, and so fails at once. */
static int add_tcp_rule(int netlink)
{
    struct fib_rule_hdr body = {AF_INET, .table = TCP_TABLE, .action = FR_ACT_TO_TBL};
    Request request = request_new(RTM_NEWRULE, 0, &body, sizeof body);
    add_attribute(&request, FRA_IP_PROTO, &(uint8_t){IPPROTO_TCP}, sizeof(uint8_t));
    return ask_kernel(netlink, &request);
}

/* ip route replace unreachable INSIDE/32 table local */
static int cut_way_back(int netlink)
{
    struct rtmsg body = {AF_INET, .rtm_dst_len = 32, .rtm_table = RT_TABLE_LOCAL,
                         .rtm_protocol = RTPROT_STATIC, .rtm_type = RTN_UNREACHABLE};
    Request request = request_new(RTM_NEWROUTE, NLM_F_REPLACE, &body, sizeof body);
    add_inside_address(&request, RTA_DST);
    return ask_kernel(netlink, &request);
}

static int add_routes(Error *err)
{
    AUTO_CLOSE int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (netlink < 0 || add_address(netlink) < 0 || add_default_route(netlink) < 0)
        return fail_errno_as(err, "network", "give the sandbox's network an address and a route");
    if (add_tcp_rule(netlink) < 0 || cut_way_back(netlink) < 0) {
        fail_errno_as(err, "network", "add a routing rule to the sandbox's network");
        return with_fix(err, "network rules need a kernel with CONFIG_IP_MULTIPLE_TABLES");
    }
    return 0;
}

static int open_syn_socket(void)
{
    /* Keeps a SYN without an ACK that comes from INSIDE_ADDRESS. */
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 12),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, INSIDE_ADDRESS, 0, 5),
        BPF_STMT(BPF_LDX | BPF_B | BPF_MSH, 0),
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, 13),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0x17),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0x02, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {COUNT(steps), steps};
    AUTO_CLOSE int raw = socket(AF_INET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_TCP);
    if (raw < 0 || setsockopt(raw, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) < 0 ||
        setsockopt(raw, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0 ||
        setsockopt(raw, SOL_SOCKET, SO_RCVBUF, &(int){QUEUE_BYTES}, sizeof(int)) < 0 ||
        setsockopt(raw, IPPROTO_IP, IP_HDRINCL, &(int){1}, sizeof(int)) < 0)
        return -1;
    return take_fd(&raw);
}

static int open_resolver(int type)
{
    struct sockaddr_in address = {AF_INET, htons(RESOLVER_PORT), {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int fd = socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (void *)&address, sizeof address) < 0)
        return -1;
    int ready = type == SOCK_STREAM
                    ? listen(fd, SOMAXCONN)
                    : setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){QUEUE_BYTES}, sizeof(int));
    return ready < 0 ? -1 : take_fd(&fd);
}

static bool is_forwarded(const Buf *setup, int port)
{
    LoopbackPort entry;
    for (size_t at = 0; at + sizeof entry <= setup->size; at += sizeof entry) {
        memcpy(&entry, setup->data + at, sizeof entry);
        if (entry.port == port)
            return true;
    }
    return false;
}

int network_prepare(const Buf *setup, int link, Error *err)
{
    if (add_routes(err) < 0)
        return -1;
    if (network_hand_over(link, SOCKET_SYNS, open_syn_socket()) < 0 ||
        network_hand_over(link, SOCKET_RESOLVER, open_resolver(SOCK_DGRAM)) < 0 ||
        (!is_forwarded(setup, RESOLVER_PORT) &&
         network_hand_over(link, SOCKET_RESOLVER, open_resolver(SOCK_STREAM)) < 0))
        return fail_errno_as(err, "network", "open the relay's sockets");
    return network_open_proxy(setup, link, true, err) < 0 ? -1 : 0;
}
