#include "unit.h"

#include "base/json.h"
#include "policy/secrets/mask.h"

/* In these, each "~...~" is a credential. */
static void check(SecretFormat format, const char *marked)
{
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf expected = {0};
    AUTO_BUF Buf masked = {0};
    bool in_secret = false;
    for (const char *at = marked; *at; at++) {
        if (*at != '~')
            buf_putc(&text, *at);
        else if ((in_secret = !in_secret))
            buf_puts(&expected, SECRET_PLACEHOLDER);
        if (*at != '~' && !in_secret)
            buf_putc(&expected, *at);
    }
    mask_text(&masked, buf_text(&text), format);
    assert_string_equal(buf_text(&masked), buf_text(&expected));
}

TEST(dotenv_values_are_masked_by_name)
{
    check(SECRET_DOTENV, "A=1\nexport DB_PASSWORD = ~a b#c~ # note\r\nstripeKey: ~x~\rB=2");
    check(SECRET_DOTENV, "PASS=\"~a\\\"b\nc=d~\"\nTOKEN='~x\\~'\nSECRET=`~y~`\nPORT=80\n");
    check(SECRET_DOTENV, "PASSWORD=~\"a\"b~\nPIN_PASS=~1234~\nSECRET=~\"open~\n~rest~\n");
    check(SECRET_DOTENV, "PASSWORD=~#abc~\nTOKEN= # none yet\nA_PASSWORD=~$ecret~\n");
    check(SECRET_DOTENV, "# OLD_TOKEN=~x~\n#API_KEY=\"~y~\"\nA=1 B_TOKEN=~z~\nKEY=~${A:-b}~\n");
    check(SECRET_DOTENV, "A=~-----BEGIN PRIVATE KEY-----\nabc=\n-----END PRIVATE KEY-----~\nB=1");
}

TEST(dotenv_values_are_masked_by_form)
{
    check(SECRET_DOTENV, "DB=postgres://app:~p@s/s&#~@db.example.com:5432/app?ssl=1\n");
    check(SECRET_DOTENV, "CACHE=redis://:~x~@example.com\nS=https://~abc~@example.com/1\n");
    check(SECRET_DOTENV, "DB=postgres://app:~123/x~@db.example.com/app\n");
    check(SECRET_DOTENV, "A=https://example.com/v2/~0a1b2c3d4e5f6a7b8c9d0e~?x=1&api_key=~y~&z=2\n");
    check(SECRET_DOTENV, "A=~ghp_abcdefghijklmnopqrstuvwx~\nB=~0a1b2c3d4e5f6a7b8c9d+/x~==\n");
    check(SECRET_DOTENV, "DB=Server=a;Password=~b~;Port=1\nC='{\"password\": \"~a b~\"}'\n");
    check(SECRET_DOTENV, "AUTH_URL=https://me:~x~@example.com\nSLACK_WEBHOOK_URL=~https://a/b~\n");
}

TEST(what_is_no_credential_stays)
{
    check(SECRET_DOTENV, "AUTH_URL=http://localhost:3000/@me\nMAX_TOKENS=4096\nTOKEN_TTL=60\n"
                         "USE_AUTH=true\nKEY=\nTOKEN=\"\"\nSECRET=${OTHER}\nPASS=$OTHER\n"
                         "MODEL=some-model-20240101\nBIN=/nix/store/0a1b2c3d4e5f6a7b8c9d0e1f-x\n"
                         "# Get a key at https://example.com/keys\n\n[section]\n");
}

TEST(registry_files_are_masked)
{
    check(SECRET_INI, "@a:registry=https://example.com/\n//example.com/:_authToken=~x=~\n"
                      "_auth=~y~\n//auth.example.com/:username=me\n//a/:_authToken=${TOKEN}\n");
    check(SECRET_INI,
          "[distutils]\nindex-servers =\n  a\n[a]\npassword:~b=c~\n  ~more~\nuser=me\n");
    check(SECRET_INI, "args = [\"--token\", \"~a~\", \"-v\"]\nenv = { KEY = '~b~', N = \"1\" }\n");
    check(SECRET_INI, "db_password = \"\"\"~\na b\n~\"\"\"\nregion = \"north\"\n");
    check(SECRET_NETRC, "machine a login me password ~\"b c\"~\ndefault\n password ~login~\n~x=y~");
}

TEST(json_keeps_its_comments_and_layout)
{
    check(SECRET_JSON,
          "{ // token=~a~\n \"apiKey\": \"~b\\\"c~\", \"maxTokens\": 5, \"x\": \"y\",}");
    check(SECRET_JSON,
          "{\"auth\": {\"type\": \"a\"}, \"keys\": [\"~a~\", \"~b~\"], \"n\": [\"c\"]}");
    check(SECRET_JSON, "[\"--api-key\", \"~a~\", \"b\", \"--token=~c~\", \"-e\", \"A_KEY=~d~\"]");
    check(SECRET_JSON, "[\"Authorization: Bearer ~a~\", \"run --password ~b~ -v\", \"C:\\\\x\"]");
    check(SECRET_JSON, "{\"Authorization\": \"Bearer ${TOKEN}\", \"KEY\": \"${input:key}\"}");
}

TEST(toml_keeps_its_types_and_its_names_of_variables)
{
    check(SECRET_TOML, "args = [\n  \"--api-key\", # token=~a~\n  '~b\\~',\n  \"c\",\n]\n");
    check(SECRET_TOML, "api_keys = [\"~a~\",\n \"~b~\"]\n  [t.\"x\"]\nn = \"c\" # it's\n");
    check(SECRET_TOML, "env = { \"X-Api-Key\" = \"~a\\\"b~\", N = \"1\" }\nenv.MY_TOKEN='~c~'");
    check(SECRET_TOML, "password = \"\"\"~\na \" b\n~\"\"\"\ntoken = '''~c'd~'''\nkey = \"\"\n");
    check(SECRET_TOML, "a = \"open\ntoken = \"~b~\"\nurl = \"https://me:~c~@example.com\"\n");
    check(SECRET_TOML, "env_key = \"MY_API_KEY\"\nauth_credentials_store = \"file\"\n"
                       "tokens = 5000\n[\"a\"]\nauth = { type = \"b\" }\n");
}

static const char *const pieces[] = {
    "a",       "7",
    " ",       "\"",
    "'",       "\\",
    "\n",      "=",
    ":",       "#",
    "@",       "/",
    "{",       "[",
    ",",       "é",
    "\1",      "://",
    "http",    "TOKEN",
    "$",       "${",
    "--token", "password",
    "Bearer ", "0a1b2c3d4e5f6a7b8c9d0e",
};

TEST(masked_json_still_parses)
{
    AUTO_BUF Buf text = {0};
    for (int round = 0; round < 20000; round++) {
        random_text(&text, pieces, COUNT(pieces), 10);
        AUTO_JSON json_t *value = json_pack("{s[ss]}", "a", buf_text(&text), buf_text(&text));
        AUTO_FREE char *before = json_dumps(value, round % 2 ? JSON_ENSURE_ASCII : 0);
        AUTO_BUF Buf masked = {0};
        mask_text(&masked, before, SECRET_JSON);
        AUTO_JSON json_t *after = json_loads(buf_text(&masked), 0, NULL);
        if (json_array_size(json_object_get(after, "a")) != 2)
            fail_msg("%s became %s\n", before, masked.data);
    }
}

TEST(a_credential_is_masked_whatever_lines_surround_it)
{
    AUTO_BUF Buf text = {0};
    for (int round = 0; round < 20000; round++) {
        random_text(&text, pieces, COUNT(pieces), 10);
        buf_puts(&text, "\nAPI_KEY=sentinel\n");
        buf_puts(&text, pieces[random_below(COUNT(pieces))]);
        AUTO_BUF Buf masked = {0};
        mask_text(&masked, text.data, round % 2 ? SECRET_DOTENV : SECRET_INI);
        if (strstr(buf_text(&masked), "sentinel"))
            fail_msg("%s became %s\n", text.data, masked.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dotenv_values_are_masked_by_name),
        cmocka_unit_test(dotenv_values_are_masked_by_form),
        cmocka_unit_test(what_is_no_credential_stays),
        cmocka_unit_test(registry_files_are_masked),
        cmocka_unit_test(json_keeps_its_comments_and_layout),
        cmocka_unit_test(toml_keeps_its_types_and_its_names_of_variables),
        cmocka_unit_test(masked_json_still_parses),
        cmocka_unit_test(a_credential_is_masked_whatever_lines_surround_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
