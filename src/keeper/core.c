/* The requests that every workspace serves: attaching to its sandbox, and jobs. */
#include <fcntl.h>

#include "base/text.h"
#include "keeper/services.h"
#include "keeper/steps.h"
#include "workspace/job_client.h"
#include "workspace/keyring.h"

static json_t *serve_start(ServiceCall *call UNUSED, Error *err UNUSED)
{
    return json_object();
}

static json_t *serve_verify(ServiceCall *call, Error *err UNUSED)
{
    return json_boolean(steps_products_work(call->keeper->sandbox, call->keeper->policy));
}

static json_t *serve_connect(ServiceCall *call, Error *err)
{
    const Ticket *ticket = sandbox_ticket(call->keeper->sandbox);
    const int doors[] = {ticket->door, ticket->monitor, ticket->relay};
    for (size_t i = 0; i < COUNT(doors); i++) {
        if (doors[i] < 0)
            continue;
        int copy = fcntl(doors[i], F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            fail_errno(err, "hand over the workspace's door");
            return NULL;
        }
        call->answer_fds[call->answer_fd_count++] = copy;
    }
    return json_incref(ticket->profile);
}

static json_int_t number_at(const ServiceCall *call, const char *key)
{
    return json_integer_value(json_object_get(call->arguments, key));
}

static int id_of(const ServiceCall *call)
{
    return (int)number_at(call, "id");
}

static Patience patience_of(const ServiceCall *call)
{
    return (Patience){(int)number_at(call, "timeout_ms"), call->cancel_fd};
}

static json_t *serve_job_start(ServiceCall *call, Error *err)
{
    AUTO_COMMAND Command *command = job_command_from_json(call->arguments, err);
    int id = command ? jobs_start(call->keeper->jobs, command, err) : -1;
    if (id < 0 && same(err->code, "sandbox_ended"))
        fail_overtaken(err);
    return id < 0 ? NULL : json_integer(id);
}

static json_t *serve_job_list(ServiceCall *call, Error *err)
{
    return jobs_list(call->keeper->jobs, err);
}

static json_t *serve_job_wait(ServiceCall *call, Error *err)
{
    return jobs_wait(call->keeper->jobs, id_of(call), patience_of(call), err);
}

static json_t *serve_job_read(ServiceCall *call, Error *err)
{
    uint64_t offset = (uint64_t)number_at(call, "offset");
    AUTO_BUF Buf data = {0};
    AUTO_JSON json_t *job =
        jobs_read_whole(call->keeper->jobs, id_of(call), &offset, (size_t)number_at(call, "size"),
                        &data, patience_of(call), err);
    if (!job)
        return NULL;
    return json_pack("{sO sI so}", "job", job, "offset", (json_int_t)offset, "data",
                     json_bytes(&data));
}

static json_t *serve_job_write(ServiceCall *call, Error *err)
{
    AUTO_BUF Buf data = {0};
    if (!base64_add_decoded(&data, json_get_text(call->arguments, "data") ?: "") || data.failed)
        return NULL;
    ssize_t taken = jobs_write(call->keeper->jobs, id_of(call), buf_text(&data), data.size,
                               patience_of(call), err);
    return taken < 0 ? NULL : json_integer(taken);
}

static json_t *serve_job_close(ServiceCall *call, Error *err)
{
    return jobs_close_input(call->keeper->jobs, id_of(call), err) < 0 ? NULL : json_object();
}

static json_t *serve_job_kill(ServiceCall *call, Error *err)
{
    int signal = (int)number_at(call, "signal");
    if (jobs_kill(call->keeper->jobs, id_of(call), signal, err) < 0)
        return NULL;
    return jobs_wait(call->keeper->jobs, id_of(call), (Patience){signal ? 0 : -1, call->cancel_fd},
                     err);
}

static json_t *serve_keyring(ServiceCall *call, Error *err UNUSED)
{
    keyring_receive(call->arguments);
    return json_true();
}

static const Handler handlers[] = {
    {REQUEST_KEYRING, serve_keyring}, {"start", serve_start},
    {"verify", serve_verify},         {"connect", serve_connect},
    {"job.start", serve_job_start},   {"job.list", serve_job_list},
    {"job.wait", serve_job_wait},     {"job.read", serve_job_read},
    {"job.write", serve_job_write},   {"job.close", serve_job_close},
    {"job.kill", serve_job_kill},     {0},
};

const Service core_service = {.handlers = handlers};
