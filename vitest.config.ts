import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { findTestFiles, tags } from './test/runner/tags.ts';

// These name the installation or the cluster of whoever runs the tests, which no test may touch.
for (const name of Object.keys(process.env))
  if (/^(BATON_STATE_DIR|BATON_NATS_LOGIN|NATS_.*|KUBECONFIG)$/.test(name)) delete process.env[name];

const patient = {
  testTimeout: 300_000,
  hookTimeout: 300_000,
  expect: { poll: { timeout: 60_000, interval: 100 } },
};
const offline = { ...patient, globalSetup: 'test/support/require-offline.ts' };

/** A file belongs to the first of these projects whose name is among its tags, or else to `quick`. */
const projects = {
  upstream: { ...offline, testTimeout: 1_800_000 },
  offline,
  chaos: {
    globalSetup: 'test/support/chaos/totals.ts',
    fileParallelism: false,
    testTimeout: 400_000,
    hookTimeout: 300_000,
  },
  real: patient,
  quick: { testTimeout: 30_000 },
};

const files = findTestFiles(fileURLToPath(new URL('.', import.meta.url)));
const projectOf = (file) => Object.keys(projects).find((name) => file.tags.includes(name)) ?? 'quick';

export default defineConfig({
  test: {
    // Each file of real programs keeps about one core busy.
    maxWorkers: 2,
    reporters: ['verbose'],
    projects: Object.entries(projects).map(([name, options]) => ({
      test: {
        name,
        include: files.filter((file) => projectOf(file) === name).map(({ path }) => path),
        tags: Object.entries(tags).map(([name, description]) => ({ name, description })),
        ...options,
      },
    })),
  },
});
