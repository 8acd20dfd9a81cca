import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { base32nopad } from '@scure/base';
import fc from 'fast-check';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { offersHttp2 } from '../../services/front-agent/relay/client-hello.ts';
import { clusterSpec } from '../../shared/contract/cluster-file.ts';
import { formatDuration, longestDurationMs, tryParseDuration } from '../../shared/contract/duration.ts';
import { parseJson } from '../../shared/contract/json.ts';
import { parseInput } from '../../shared/contract/parse.ts';
import { decodeRequest, rollRequest, salvageRequest } from '../../shared/contract/request.ts';
import { compareVersions, parseVersion, tagOf, tryParseVersion } from '../../shared/contract/version.ts';
import { parseYaml } from '../../shared/contract/yaml.ts';
import { parseTicket, sameKey, ticketForPorts } from '../../shared/control-plane/addons/links/ticket.ts';
import { libpqEnvironment, readDsn } from '../../shared/control-plane/stores/dsn.ts';
import { hostConfig } from '../../shared/host/config.ts';
import { readRoutes } from '../../shared/host/relay/routes.ts';
import { redact } from '../../shared/system/redact.ts';
import { clientHello, openRelay, openRoute, route } from '../front/relay/support.ts';
import { tempDir, writeFile } from '../support/basics.ts';
import {
  config,
  damaged,
  durations,
  requests,
  saving,
  secrets,
  specs,
  terms,
  times,
  unitMs,
  versions,
} from './inputs.ts';

function attempt(work) {
  try {
    return { value: work() };
  } catch (error) {
    return { error };
  }
}

function expectRefusal(error, code, words) {
  expect([error.code, error.message]).toEqual([code, expect.stringMatching(words)]);
  expect(error.message.length).toBeLessThan(2000);
}

const json = (value) => JSON.stringify(value, null, 1);
const receive = (bytes) => parseInput(rollRequest, decodeRequest(bytes), 'BadRequest');
const read = (schema, bytes) => parseYaml(schema, bytes, 'BadSpec');
const writers = fc.constantFrom(json, stringify, (value) => stringify(value, { collectionStyle: 'flow' }));
/** Only a field that is missing at the top has no line. */
const namesPlace = /^(line \d+: |\w+: expected .*got nothing)/;

/** Each makes a property, inside a test. */
export const properties = {
  'a version that is accepted has a tag, which means the same': () =>
    fc.property(damaged(versions).map(String), (spelling) => {
      const version = tryParseVersion(spelling);
      if (!version) return void expect(attempt(() => parseVersion(spelling)).error.code).toBe('BadRequest');
      expect(tagOf(version)).toMatch(/^v[0-9a-z.+-]+$/);
      expect(tryParseVersion(tagOf(version))).toEqual(version);
    }),

  'versions have one order': () => {
    const near = fc.stringMatching(/^v1\.[12]\.(2|10)(-(rc|beta)\.?(1|2|10))?(\+k3s(2|10))?$/);
    return fc.property(fc.array(near), (list) => {
      const sorted = list.toSorted(compareVersions);
      for (const [at, older] of sorted.entries())
        for (const newer of sorted.slice(at).filter((each) => each !== older))
          expect([compareVersions(older, newer), -compareVersions(newer, older)].map(Math.sign)).toEqual([
            -1, -1,
          ]);
    });
  },

  'a duration is the sum of its terms': () =>
    fc.property(terms, (each) => {
      const sum = each.reduce((total, [amount, unit]) => total + amount * unitMs[unit], 0);
      expect(tryParseDuration(each.flat().join(''))).toBe(sum);
    }),

  "a duration is accepted only in Go's syntax, and reads back as it is shown": () =>
    fc.property(damaged(durations).map(String), (spelling) => {
      const ms = tryParseDuration(spelling);
      expect(ms !== undefined).toBe(/^(0|((\d+\.?\d*|\.\d+)([nuµμm]?s|m|h))+)$/.test(spelling));
      if (ms <= longestDurationMs) expect(tryParseDuration(formatDuration(ms))).toBe(ms);
    }),

  'a damaged ticket is refused in plain words, or can be published with its key': () => {
    const good = [
      0,
      ...Array(32).fill(7),
      3,
      0,
      2,
      104,
      105,
      1,
      0,
      10,
      0,
      0,
      5,
      0x90,
      0x3f,
      1,
      1,
      ...Array(17).fill(9),
    ];
    return fc.property(damaged(fc.constant(good)), (bytes) => {
      const ticket = `endpoint${base32nopad.encode(bytes).toLowerCase()}`;
      const { error } = attempt(() => parseTicket(ticket));
      if (error) return void expect(error.message).toMatch(/^it (is|has) /);
      const published = ticketForPorts(ticket, [1, 65_535], ['192.0.2.1']);
      expect(sameKey(ticket, published)).toBe(true);
      expect(ticketForPorts(published, [1, 65_535], [])).toBe(published);
    });
  },

  'a DSN gives back its user and password, however its file was saved': () => {
    const [path, part] = [join(tempDir(), 'dsn'), fc.string({ unit: 'grapheme', minLength: 1 })];
    // A password that was read stays hidden in this process, so it must not equal the text of a later property.
    const passwords = fc.tuple(part, part).map((halves) => halves.join('-pw-'));
    return fc.property(part, passwords, saving, (user, password, save) => {
      writeFile(path, save(`postgres://${[user, password].map(encodeURIComponent).join(':')}@db/kine\n`));
      expect(libpqEnvironment(readDsn(path))).toMatchObject({ PGUSER: user, PGPASSWORD: password });
    });
  },

  'a damaged DSN is refused unquoted, or fits in an environment': () => {
    const path = join(tempDir(), 'dsn');
    return fc.property(
      damaged(fc.constant('postgres://kine:hunter2@db:5432/kine?sslmode=require')),
      (bytes) => {
        const { value, error } = attempt(() => readDsn(writeFile(path, bytes)));
        if (error)
          expectRefusal(
            error,
            'BadSpec',
            /^store.dsnFile: \S+ [A-Za-z ,='-]+: it must hold one URL such as \S+$/,
          );
        else
          expect(
            Object.entries(libpqEnvironment(value)).filter(
              ([name, set]) => !name.startsWith('PG') || set.includes('\0'),
            ),
          ).toEqual([]);
      },
    );
  },

  'what a damaged ClientHello offers is decided once, whatever follows': async () => {
    // Its random bytes differ from run to run, so a failure is repeated from the bytes that it prints.
    const hello = await clientHello({ ALPNProtocols: ['http/1.1', 'h2'] });
    return fc.property(damaged(fc.constant(hello)), fc.nat(hello.length), (bytes, cut) => {
      const whole = offersHttp2(Buffer.concat([bytes, Buffer.alloc(33 * 1024)]));
      expect(whole).toBeTypeOf('boolean');
      for (const start of [bytes, bytes.subarray(0, cut)]) expect(offersHttp2(start) ?? whole).toBe(whole);
    });
  },

  'the relay answers any line once, and changes its routes only when it says so': async () => {
    const relay = await openRelay();
    const { backend } = await openRoute(relay);
    // None of these binds a port or starts a program, and no client comes, so no backend is dialled.
    const verbs = fc.constantFrom('set', 'status', 'list', 'drain', 'seal', 'release');
    const input = fc.oneof(fc.constant({ route, backend: '127.0.0.1:1' }), fc.jsonValue());
    const lines = damaged(fc.record({ verb: verbs, input }).map((command) => JSON.stringify(command)));
    return fc.asyncProperty(lines, fc.nat(80), async (line, cut) => {
      await relay.handlers.set({ route, backend });
      const socket = connect(relay.socketPath);
      socket.write(line.subarray(0, cut));
      const { output, failure } = JSON.parse(await text(socket.end(line.subarray(cut))));
      const [live] = await relay.send('list', {});
      expect(readRoutes(relay.statePath)[0].backend).toBe(live.backend);
      if (output) return;
      expect(['BadRequest', 'FrontUnavailable', 'NotAllowed']).toContain(failure.code);
      expect(live.backend).toBe(backend);
    });
  },

  'a cluster file means the same in any style and encoding': () =>
    fc.property(specs, writers, saving, (spec, write, save) => {
      expect(read(clusterSpec, save(write(spec)))).toEqual(spec);
    }),

  'a damaged cluster file is refused with its line, or survives being sent as JSON': () =>
    fc.property(damaged(fc.tuple(specs, writers).map(([spec, write]) => write(spec))), (bytes) => {
      const { value, error } = attempt(() => read(clusterSpec, bytes));
      if (error) expectRefusal(error, 'BadSpec', namesPlace);
      else expect(clusterSpec.parse(JSON.parse(json(value)))).toEqual(value);
    }),

  'a damaged config is refused with its line, or has every bound': () =>
    fc.property(damaged(fc.constant(config)), (bytes) => {
      const { value, error } = attempt(() => read(hostConfig, bytes));
      if (error) expectRefusal(error, 'BadSpec', /^line \d+: /);
      else expect(Object.values(value.bounds).filter((ms) => !Number.isInteger(ms))).toEqual([]);
    }),

  'a request means the same in any encoding': () =>
    fc.property(requests, saving, (request, save) => {
      expect(receive(save(json(request)))).toEqual(request);
      expect(salvageRequest(save(json(request)))).toEqual(request);
    }),

  'a damaged request is refused, or survives being stored': () => {
    const timed = fc.tuple(requests, times).map(([request, expiresAt]) => json({ ...request, expiresAt }));
    return fc.property(damaged(timed), (bytes) => {
      const { value, error } = attempt(() => receive(bytes));
      expect(salvageRequest(bytes)).toMatchObject(value ? { id: value.id } : {});
      if (error) expectRefusal(error, 'BadRequest', /line \d+: |expected|unknown field|empty/);
      else expect(receive(Buffer.from(json(value)))).toEqual(value);
    });
  },

  'JSON is refused with a place exactly where JSON.parse refuses it': () =>
    // In a list, where a repeated key is no fault.
    fc.property(damaged(fc.json({ maxDepth: 8 })), (bytes) => {
      const list = `[${bytes}]`;
      const { error } = attempt(() => parseJson(list));
      if (error?.message.startsWith('nested')) return;
      expect(error?.offset !== undefined).toBe(Boolean(attempt(() => JSON.parse(list)).error));
    }),

  'a secret is hidden among any other words': () => {
    const forms = fc.constantFrom(
      ...[
        'postgres://kine:$@db/kine',
        'nats://baton:$@bus',
        'password=$',
        '--token=$',
        `K10${'a'.repeat(64)}::server:$`,
        'hvs.$$',
      ],
      '-----BEGIN EC PRIVATE KEY-----\n$\n-----END EC PRIVATE KEY-----',
    );
    const words = damaged(fc.constantFrom('', 'dial failed:', 'token=', 'https://a.test/')).map(String);
    return fc.property(words, forms, secrets, words, (before, form, secret, after) => {
      expect(redact(`${before} ${form.replaceAll('$', secret)} ${after}`)).not.toContain(secret);
    });
  },

  'a DSN that is pasted anywhere in a file or a request is not repeated in the refusal': () =>
    fc.property(specs, requests, secrets, fc.noBias(fc.nat(9999)), (spec, request, secret, place) => {
      const pasted = (good) => {
        const at = place % good.length;
        return Buffer.from(`${good.slice(0, at)} postgres://kine:${secret}@db/kine ${good.slice(at)}`);
      };
      for (const work of [
        () => read(clusterSpec, pasted(stringify(spec))),
        () => receive(pasted(json(request))),
      ])
        expect(attempt(work).error?.message ?? '').not.toContain(secret);
    }),
};
