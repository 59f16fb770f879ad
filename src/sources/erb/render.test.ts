import { spawnSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { folderWith, trickyText, yamlOf } from "../../../test/support/input.ts";
import { loadManifests } from "../load.ts";
import { parsePairs } from "./bindings.ts";
import { renderErb } from "./render.ts";

afterEach(() => vi.unstubAllEnvs());

const outputsOf = async (texts, options?, folder = "app") =>
  (
    await renderErb(
      texts.map((text) => ({ name: join(folder, "t.yaml.erb"), text })),
      options,
    )
  ).map((r) => r.text ?? r.problem);

test.each([
  ["a=1,b=x=y,c", { a: "1", b: "x=y", c: null }],
  ['"a=1,""2""",b=', { a: '1,"2"', b: "" }],
  ['a="1"', undefined],
  ["=1", undefined],
  ["a=1,,b=2", undefined],
])("the pairs %s", (text, pairs) => {
  expect(parsePairs(text)).toEqual(pairs);
});

test("any value survives as a quoted pair, and any text gives pairs or nothing", () => {
  fc.assert(
    fc.property(trickyText, (text) => {
      expect(parsePairs(`"a=${text.replaceAll('"', '""')}",b=1`)).toEqual({ a: text, b: "1" });
      expect(Object.keys(parsePairs(text) ?? {})).not.toContain("");
    }),
    { seed: 8, numRuns: 2000 },
  );
});

test("with no Ruby, the message says what to install, and plain files still load", async () => {
  const folder = folderWith({ "a.yaml": yamlOf("A", "a", "text: <%= 1 %>"), "b.yaml.erb": "" });
  vi.stubEnv("PATH", folder);
  expect(await loadManifests({ files: [folder] })).toMatchObject({
    manifests: [{ object: { text: "<%= 1 %>" } }],
    problems: [{ code: "missing-program", hint: expect.stringContaining("Install Ruby") }],
  });
});

describe.skipIf(spawnSync("ruby", ["-v"]).error)("in Ruby", () => {
  test("tags, trimming and the standard library", async () => {
    const cases = {
      "a\n  <%- 2.times do |i| -%>\n<%= i %>\n  <%- end -%>\n<%# no %><%% b": "a\n0\n1\n<% b",
      "<% if true -%>\r\nGrüß\r\n<% end -%>\r\n": "Grüß\n",
      '<%= nil %><%= ["a", 1] %><% puts "noise" %>': '["a", 1]',
      '<%= Base64.strict_encode64("a") %> <%= { a: 1 }.to_json %> <%= [1].to_yaml %>': 'YQ== {"a":1} ---\n- 1\n',
      '<%= ["a b".shellescape, URI("a://b/c").host, Pathname("a/b").basename, Zlib.crc32("a")].join(" ") %>':
        "a\\ b b b 3904355907",
      '<%= OpenSSL::HMAC.hexdigest("SHA256", "k", "v").size %>': "64",
      "<%= local_variables.grep_v(/erbout/).sort %> <%= current_sha.inspect %>": "[:current_sha, :deployment_id] nil",
    };
    expect(await outputsOf(Object.keys(cases))).toEqual(Object.values(cases));
  });

  test("with no ActiveSupport, only a template that needs it fails, and says what to install", async () => {
    const broken = folderWith({ "active_support.rb": "raise LoadError, 'cannot load such file -- active_support'" });
    vi.stubEnv("RUBYLIB", broken);
    const hint = expect.stringContaining("apt install ruby-activesupport");
    expect(await outputsOf(["<%= 1 %>", "<%= nil.present? %>", "<%= ActiveSupport %>", "<%= typo %>"])).toEqual([
      "1",
      expect.objectContaining({ message: expect.stringContaining("no method present?"), hint }),
      expect.objectContaining({ hint }),
      expect.not.objectContaining({ hint }),
    ]);
  });

  test.skipIf(spawnSync("ruby", ["-e", 'require "active_support"']).status !== 0)("ActiveSupport", async () => {
    const cases = {
      '<%= { "a" => { "b" => 1 } }.deep_merge("a" => { "c" => "<&>" }).reverse_merge("a" => 0).to_json %>':
        '{"a":{"b":1,"c":"<&>"}}',
      '<%= { "a" => { "b" => 1 } }.deep_symbolize_keys[:a].stringify_keys["b"] %><%= nil.try(:size) %>': "1",
      '<%= "a long name".truncate(6) %> <%= "  a\n   b".strip_heredoc %>': "a l... a\n b",
      '<%= [" ".blank?, nil.present?, [].presence, 1.hour.to_i] %> <%= 5.minutes %>': "[true, false, nil, 3600] 300",
      '<%= ["my_app".camelize, "HTTPServer".underscore, "a_b".dasherize, "my_app".titleize].join(" ") %>':
        "MyApp http_server a-b My App",
      '<%= ["Café Feature/x".parameterize, "policy".pluralize, "boxes".singularize].join(" ") %>':
        "cafe-feature-x policies box",
      "<%= 2.days.ago < 1.week.from_now %>": "true",
    };
    expect(await outputsOf(Object.keys(cases))).toEqual(Object.values(cases));
  });

  test("bindings merge from left to right, keep their types, and are never code", async () => {
    const file = join(folderWith({ "b.yml": "base: &b {a: 1.0, list: [1], day: 2024-01-31}\ndb: *b\nn: y" }), "b.yml");
    const code = "#{exit} <%= exit %> '\n__END__\n";
    const bindings = [`@${file}`, '{"db": {"list": [2]}}', `code=${code},none,current_sha=mine`];
    expect(
      await outputsOf(["<%= [db, n, none, current_sha].to_json %>", "<%= code %>"], { bindings, currentSha: "abc" }),
    ).toEqual(['[{"a":1.0,"list":[2],"day":"2024-01-31"},"y",null,"mine"]', code]);
  });

  test.each(['{"a": hunter2}', '["hunter2"]', "Bad-Name=hunter2", 'a="hunter2', "@b.txt"])(
    "the binding %s is refused",
    async (item) => {
      const error = await outputsOf([""], { bindings: [item] }).catch((refusal) => refusal);
      expect(error.problems).toMatchObject([{ code: "invalid-binding" }]);
      expect(error.message).not.toContain("hunter2");
    },
  );

  test("deployment_id is drawn once for a folder, unless TASK_ID sets it", async () => {
    vi.stubEnv("TASK_ID", "");
    const [first, second] = await outputsOf(["<%= deployment_id %>", "<%= deployment_id %>"], {
      currentSha: "0123456789",
    });
    expect(first).toMatch(/^01234567-[\da-f]{8}$/);
    expect(second).toBe(first);
    vi.stubEnv("TASK_ID", "task");
    expect(await outputsOf(["<%= deployment_id %>"])).toEqual(["task"]);
  });

  test("partials", async () => {
    const root = folderWith({
      "app/partials/near.yml.erb": "a: <%= a %>\nb: <%= locals[:a] %>\nseen: <%= defined?(mine).inspect %>",
      "partials/near.yaml.erb": "hidden",
      "partials/far.yaml.erb": "---\nkind: <%= a %>\n",
      "partials/count.yaml.erb": "v: <%= n > 0 ? partial('count', n: n - 1) : 0 %>",
      "app/partials/first.yaml.erb": "hidden",
      "given/first.yaml.erb": "\uFEFFwins: yes",
    });
    const texts = [
      "<% mine = 1 %><%= partial 'near', a: 2 %>",
      "<%= partial 'far' %>",
      "<%= partial 'count', n: 1 %>",
      "<%= partial 'first' %>",
    ];
    expect(await outputsOf(texts, { bindings: ["a=G"], partialsDir: join(root, "given") }, join(root, "app"))).toEqual([
      '{"a":2,"b":2,"seen":"nil"}',
      "---\nkind: G\n",
      '{"v":{"v":0}}',
      '{"wins":true}',
    ]);
  });

  test("an error names its template and line, through partials, and shows no secret", async () => {
    const folder = folderWith({
      "partials/bad.yaml.erb": "a: 1\nb: <%= missing %>",
      "partials/broken.yaml.erb": 'a: "<%= password %>',
      "partials/loop.yaml.erb": "<%= partial 'loop' %>",
    });
    const cases = [
      ["\n\n<%= partial 'bad' %>", /bad.yaml.erb:2 missing is not defined, from .*t.yaml.erb:3$/],
      ["<%= partial 'broken' %>", /t.yaml.erb:1 The partial .*broken.yaml.erb does not give valid YAML/],
      ["<%= partial 'none' %>", /t.yaml.erb:1 There is no partial none/],
      ["<%= partial 'loop' %>", /nested more than 100/],
      ["\n<%= password.nope %>", /t.yaml.erb:2 There is no method nope/],
      ["<%= Integer(password) %>", /:1 Ruby raised ArgumentError/],
      ["<%= JSON.parse(password) %>", /:1 Ruby raised JSON::ParserError/],
      ["\nhunter2: <%= ) %>", /t.yaml.erb:2 The Ruby code is not valid/],
      ['<% raise "too weak: #{password}" %>', /:1 too weak: \*\*\*$/],
      ['<%= ENV.fetch("NOT_SET_ANYWHERE") %>', /NOT_SET_ANYWHERE/],
      ["<% exit %>", /SystemExit/],
    ];
    const outputs = await outputsOf(
      [...cases.map(([text]) => text), "fine"],
      { bindings: ["password=hunter2"] },
      folder,
    );
    expect(outputs.pop()).toBe("fine");
    expect(outputs.map(({ source, message }) => `${source} ${message}`)).toEqual(
      cases.map(([, cause]) => expect.stringMatching(cause)),
    );
    expect(JSON.stringify(outputs)).not.toContain("hunter2");
  });

  test("a template that ends the process is refused", async () => {
    await expect(outputsOf(["<% exit! 0 %>"])).rejects.toThrow(/ruby ended/);
  });

  test("a folder's templates are loaded, and its partials are not", async () => {
    const folder = folderWith({
      "a.yml.erb": `<% %w[a b].each do |name| -%>\n---\n${yamlOf("A", "<%= name %>", "spec: <%= partial 'spec' %>")}\n<% end %>`,
      "partials/spec.yaml.erb": "size: <%= size %>",
    });
    expect(await loadManifests({ files: [folder], recursive: true, bindings: ["size=2"] })).toMatchObject({
      problems: [],
      manifests: ["a", "b"].map((name) => ({ object: { metadata: { name }, spec: { size: 2 } } })),
    });
  });
});
