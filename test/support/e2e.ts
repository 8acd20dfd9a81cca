import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { isOffline } from './offline.ts';
import { e2eProgram, ginkgo, newestKubectl } from './upstream.ts';

const nameOf = (spec) =>
  [...(spec.ContainerHierarchyTexts ?? []), spec.LeafNodeText || spec.LeafNodeType].join(' ');

/**
 * Runs those of upstream's tests that have the `labels`, and whose names match `focus` and nothing in `skip`.
 * `run` starts a program as execa does. With several `processes`, the tests that must run alone come last.
 */
export async function runE2e(
  { labels, focus, skip },
  { kubeconfig, dir, signal, flags = [], processes = 1, run = execa },
) {
  if (!isOffline()) throw new Error("upstream's e2e program runs only under test/support/offline.sh");
  const home = mkdtempSync(join(dir, 'e2e-'));
  const report = join(home, 'report.json');
  const runnerFlags = [
    ...['no-color', 'timeout=3h', `json-report=${report}`, `label-filter=${labels}`],
    ...(focus ? [`focus=${focus}`] : []),
    ...skip.map((pattern) => `skip=${pattern}`),
  ];
  const ownFlags = [
    ...[`--kubeconfig=${kubeconfig}`, `--kubectl-path=${newestKubectl.program}`],
    ...['--provider=skeleton', '--disable-log-dump', ...flags],
  ];
  const [program, ...args] =
    processes === 1
      ? [e2eProgram.program, ...runnerFlags.map((flag) => `--ginkgo.${flag}`), ...ownFlags]
      : [
          ginkgo.program,
          `--procs=${processes}`,
          ...runnerFlags.map((flag) => `--${flag}`),
          e2eProgram.program,
          '--',
          ...ownFlags,
        ];
  // The output goes to a file, where a long run can be followed.
  const log = join(home, 'output.log');
  const { exitCode } = await run('sh', ['-c', 'cd && exec "$@" >"$0" 2>&1', log, program, ...args], {
    env: { HOME: home, TMPDIR: home, PATH: process.env.PATH },
    extendEnv: false,
    reject: false,
    cancelSignal: signal,
  });
  if (!existsSync(report))
    throw new Error(`the e2e program exited with ${exitCode}:\n${readFileSync(log, 'utf8').slice(-3000)}`);
  const [{ SpecReports }] = JSON.parse(readFileSync(report, 'utf8'));
  const tests = SpecReports.filter(({ LeafNodeType }) => LeafNodeType === 'It');
  return {
    exitCode,
    /** The name of every test in the program, whether it was chosen or not. */
    known: tests.map(nameOf),
    passed: tests.filter(({ State }) => State === 'passed').map(nameOf),
    // A test that was chosen and then skipped itself has a reason here too.
    notPassed: SpecReports.filter(({ Failure }) => Failure).map(
      (spec) => `${nameOf(spec)}: ${spec.Failure.Message}`,
    ),
  };
}
