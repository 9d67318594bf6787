/*
 * Keys and signatures are made through OpenSSL's EC_KEY functions. Those of EVP first load every
 * algorithm of the provider, which takes about as long as a whole launch.
 */
#define OPENSSL_SUPPRESS_DEPRECATED

#include "net/relay/tls/authority.h"

#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/random.h>

#include "policy/network/request_verdict.h"

enum {
    DAY = 24 * 60 * 60,
    AUTHORITY_DAYS = 3650,
    HOST_DAYS = 397, /* the most that browsers take */
    KEY_SIZE = 32,
    KEY_ID_SIZE = 16,
    MAX_CACHED = 64,
};

/* What outlasts a relay. */
typedef struct {
    uint8_t key[KEY_SIZE];
    uint8_t id[KEY_ID_SIZE];
} Issuer;

typedef struct {
    EC_KEY *key;
    uint8_t id[KEY_ID_SIZE];
    EC_KEY *host_key; /* one for all hosts */
    EVP_PKEY *wrapped_host_key;
    struct {
        EndpointText host;
        X509 *certificate;
    } cached[MAX_CACHED];
    size_t made;
} Authority;

static Authority authority;

static EC_KEY *key_new(void)
{
    EC_KEY *key = EC_KEY_new_by_curve_name(NID_X9_62_prime256v1);
    if (key && EC_KEY_generate_key(key))
        return key;
    EC_KEY_free(key);
    return NULL;
}

/* Parts of a certificate. Like OpenSSL's own functions, these return true if they worked. */

static bool add_name_part(X509_NAME *name, int kind, const char *text)
{
    return X509_NAME_add_entry_by_NID(name, kind, MBSTRING_ASC, (const uint8_t *)text, -1, -1, 0);
}

/* The id tells nested sandboxes' authorities apart. */
static bool name_authority(X509_NAME *name, const uint8_t id[KEY_ID_SIZE])
{
    char text[sizeof "hutch sandbox 01234567"];
    snprintf(text, sizeof text, "hutch sandbox %02x%02x%02x%02x", id[0], id[1], id[2], id[3]);
    return add_name_part(name, NID_commonName, text);
}

static bool add_extension(X509 *certificate, int kind, const char *text)
{
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, NULL, kind, text);
    bool is_added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return is_added;
}

/* Strict clients, such as Python 3.13, want these. */
static bool add_key_ids(X509 *certificate, const uint8_t id[KEY_ID_SIZE], bool is_own)
{
    ASN1_OCTET_STRING *octets = ASN1_OCTET_STRING_new();
    bool is_added =
        octets && ASN1_OCTET_STRING_set(octets, id, KEY_ID_SIZE) &&
        X509_add1_ext_i2d(certificate, NID_authority_key_identifier,
                          &(AUTHORITY_KEYID){.keyid = octets}, 0, 0) > 0 &&
        (!is_own || X509_add1_ext_i2d(certificate, NID_subject_key_identifier, octets, 0, 0) > 0);
    ASN1_OCTET_STRING_free(octets);
    return is_added;
}

static bool set_public_key(X509 *certificate, const EC_KEY *key)
{
    uint8_t *point = NULL;
    int size = i2o_ECPublicKey(key, &point);
    if (size > 0 && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                                           OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                           OBJ_nid2obj(NID_X9_62_prime256v1), point, size))
        return true;
    OPENSSL_free(point);
    return false;
}

static bool fill_in(X509 *certificate, const EC_KEY *key, const uint8_t id[KEY_ID_SIZE], int days)
{
    uint64_t serial;
    return getentropy(&serial, sizeof serial) == 0 &&
           X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), (long)(days - 1) * DAY) &&
           name_authority(X509_get_issuer_name(certificate), id) &&
           set_public_key(certificate, key);
}

static bool set_algorithm(const X509_ALGOR *algorithm)
{
    return X509_ALGOR_set0((X509_ALGOR *)algorithm, OBJ_nid2obj(NID_ecdsa_with_SHA256),
                           V_ASN1_UNDEF, NULL);
}

static bool hash_content(X509 *certificate, uint8_t digest[SHA256_DIGEST_LENGTH])
{
    SHA256_CTX hash;
    uint8_t *content = NULL;
    int size = i2d_re_X509_tbs(certificate, &content);
    bool is_done = size > 0 && SHA256_Init(&hash) && SHA256_Update(&hash, content, size) &&
                   SHA256_Final(digest, &hash);
    OPENSSL_free(content);
    return is_done;
}

static bool sign(X509 *certificate, EC_KEY *key, Buf *out)
{
    const ASN1_BIT_STRING *field;
    const X509_ALGOR *algorithm;
    X509_get0_signature(&field, &algorithm, certificate);
    ASN1_BIT_STRING *bits = (ASN1_BIT_STRING *)field;
    bits->flags = ASN1_STRING_FLAG_BITS_LEFT; /* or zeros at its end would be cut off */

    uint8_t digest[SHA256_DIGEST_LENGTH];
    uint8_t signature[3 * KEY_SIZE];
    unsigned size = 0;
    BIGNUM *inverse = NULL;
    BIGNUM *point = NULL;
    uint8_t *der = NULL;
    bool is_signed =
        set_algorithm(algorithm) && set_algorithm(X509_get0_tbs_sigalg(certificate)) &&
        hash_content(certificate, digest) && ECDSA_sign_setup(key, NULL, &inverse, &point) &&
        ECDSA_sign_ex(0, digest, sizeof digest, signature, &size, inverse, point, key) &&
        ASN1_BIT_STRING_set(bits, signature, (int)size);
    int der_size = is_signed ? i2d_X509(certificate, &der) : 0;
    buf_add(out, der, MAX(der_size, 0));
    OPENSSL_free(der);
    BN_clear_free(inverse);
    BN_clear_free(point);
    return der_size > 0 && !out->failed;
}

/* The authority's certificate */

static void add_range(Buf *out, const Rule *rule)
{
    Address ones;
    memset(&ones, 0xff, sizeof ones);
    Address mask = address_mask(ones, rule->bits);
    if (address_is_ipv4(rule->range))
        mask = address_from_ipv4(address_to_ipv4(mask));
    buf_printf(out, ",permitted;IP:%s/%s", address_text(rule->range).text, address_text(mask).text);
    if (address_within(ADDRESS_LOCALHOST, rule->range, rule->bits) ||
        address_within(ADDRESS_LOCALHOST6, rule->range, rule->bits))
        buf_puts(out, ",permitted;DNS:localhost");
}

/* A kind of name that the constraints do not mention would be free, so both kinds always are. */
static bool add_constraints(X509 *certificate, const Rules *rules)
{
    AUTO_VEC RuleList hosts = {0};
    AUTO_BUF Buf text = {0};
    rules_list_inspected(rules, &hosts);
    buf_puts(&text, "critical");
    vec_each (host, &hosts) {
        if (!host->name)
            add_range(&text, host);
        else if (*host->name)
            buf_printf(&text, ",permitted;DNS:%s", host->name);
        else
            return true;
    }
    if (!strstr(buf_text(&text), ";DNS:"))
        buf_puts(&text, ",permitted;DNS:invalid");
    if (!strstr(buf_text(&text), ";IP:"))
        buf_puts(&text, ",excluded;IP:0.0.0.0/0.0.0.0,excluded;IP:::/::");
    return !hosts.failed && !text.failed &&
           add_extension(certificate, NID_name_constraints, text.data);
}

static int random_from_kernel(uint8_t *bytes, int size)
{
    return getentropy(bytes, size) == 0;
}

int authority_make(const Rules *rules, int key_socket, Buf *out)
{
    static const RAND_METHOD kernel = {.bytes = random_from_kernel};
    Issuer issuer;
    RAND_set_rand_method(&kernel);
    EC_KEY *key = key_new();
    X509 *certificate = X509_new();
    bool is_made =
        key && certificate && getentropy(issuer.id, sizeof issuer.id) == 0 &&
        fill_in(certificate, key, issuer.id, AUTHORITY_DAYS) &&
        name_authority(X509_get_subject_name(certificate), issuer.id) &&
        add_extension(certificate, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
        add_extension(certificate, NID_key_usage, "critical,keyCertSign") &&
        add_key_ids(certificate, issuer.id, true) && add_constraints(certificate, rules) &&
        sign(certificate, key, out) && EC_KEY_priv2oct(key, issuer.key, sizeof issuer.key) &&
        send(key_socket, &issuer, sizeof issuer, 0) == sizeof issuer;
    OPENSSL_cleanse(&issuer, sizeof issuer);
    EC_KEY_free(key);
    X509_free(certificate);
    RAND_set_rand_method(NULL);
    return is_made ? 0 : -1;
}

/* Hosts' certificates */

int authority_load(int key_socket)
{
    Issuer issuer = {0};
    bool is_loaded =
        recv(key_socket, &issuer, sizeof issuer, MSG_PEEK | MSG_DONTWAIT) == sizeof issuer &&
        (authority.key = EC_KEY_new_by_curve_name(NID_X9_62_prime256v1)) &&
        EC_KEY_oct2priv(authority.key, issuer.key, sizeof issuer.key) &&
        (authority.host_key = key_new()) && (authority.wrapped_host_key = EVP_PKEY_new()) &&
        EVP_PKEY_set1_EC_KEY(authority.wrapped_host_key, authority.host_key);
    memcpy(authority.id, issuer.id, sizeof issuer.id);
    OPENSSL_cleanse(&issuer, sizeof issuer);
    return is_loaded ? 0 : -1;
}

static X509 *issue(const Endpoint *host)
{
    AUTO_BUF Buf names = {0};
    AUTO_BUF Buf der = {0};
    buf_printf(&names, "%s:%s", *host->name ? "DNS" : "IP", endpoint_text(host).text);
    X509 *draft = X509_new();
    bool is_made = draft && fill_in(draft, authority.host_key, authority.id, HOST_DAYS) &&
                   add_name_part(X509_get_subject_name(draft), NID_organizationName, "hutch") &&
                   add_extension(draft, NID_basic_constraints, "critical,CA:FALSE") &&
                   add_extension(draft, NID_key_usage, "critical,digitalSignature") &&
                   add_extension(draft, NID_ext_key_usage, "serverAuth") &&
                   add_extension(draft, NID_subject_alt_name, buf_text(&names)) &&
                   add_key_ids(draft, authority.id, false) && sign(draft, authority.key, &der);
    X509_free(draft);
    const uint8_t *bytes = (const uint8_t *)der.data;
    return is_made ? d2i_X509(NULL, &bytes, (long)der.size) : NULL;
}

static X509 *find_or_issue(const Endpoint *host)
{
    EndpointText text = endpoint_text(host);
    for (size_t at = 0; at < MIN(authority.made, MAX_CACHED); at++)
        if (same(authority.cached[at].host.text, text.text) &&
            X509_cmp_current_time(X509_get0_notAfter(authority.cached[at].certificate)) > 0)
            return authority.cached[at].certificate;
    X509 *certificate = issue(host);
    if (!certificate)
        return NULL;
    size_t place = authority.made++ % MAX_CACHED;
    X509_free(authority.cached[place].certificate);
    authority.cached[place].host = text;
    return authority.cached[place].certificate = certificate;
}

int authority_certify(SSL *ssl, const Endpoint *host)
{
    Endpoint name = *host;
    name.port = 0;
    X509 *certificate = find_or_issue(&name);
    return certificate && SSL_use_certificate(ssl, certificate) &&
                   SSL_use_PrivateKey(ssl, authority.wrapped_host_key)
               ? 0
               : -1;
}
