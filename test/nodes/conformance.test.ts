// @module-tag real
// @module-tag offline
// @module-tag root
// @module-tag alone
// @module-tag upstream

import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { newestTested } from '../../shared/contract/support.ts';
import { runE2e } from '../support/e2e.ts';
import { missingForNode } from '../support/host/kubeadm-node.ts';
import { coreDnsImage, kubeProxyImage, proxyAgentImage } from '../support/host/node-images.ts';
import { startRegistry } from '../support/host/registry.ts';
import { whyNoHost } from '../support/host/requirements.ts';
import { cannotRun } from '../support/skips.ts';
import { coreDns, newestKubectl, proxyAgent } from '../support/upstream.ts';
import { conformanceImages, missingForConformance } from './conformance-images.ts';
import { NodeRig } from './rig.ts';

/** The tests that the test hosts cannot run, by reason. A test that fails because of Baton never belongs here. */
const leftOut = {
  "Debian's containerd 1.6 cannot mount an image as a volume": ['ImageVolume should succeed'],
};

const rig = new NodeRig();

describe.skipIf(cannotRun(whyNoHost([...missingForNode(), ...missingForConformance()])))(
  'two nodes with a tunnel, one of them behind NAT',
  () => {
    beforeAll(async () => {
      const addons = [coreDnsImage(coreDns), proxyAgentImage(proxyAgent), kubeProxyImage(newestTested)];
      await rig.start({
        spec: { version: newestTested, network: { tunnel: true } },
        images: [...addons, ...(await conformanceImages())],
        nat: true,
        kubectl: newestKubectl,
      });
      for (const { host } of rig.nodes) await startRegistry(host);
      await rig.join();
    }, 900_000);
    afterAll(() => rig.destroy());

    it("pass upstream's conformance tests", { timeout: 3 * 3_600_000 }, async ({ signal }) => {
      // On the control host, the tests' processes would take their time from the cluster's share.
      const { host } = rig.router;
      const { exitCode, known, passed, notPassed } = await runE2e(
        { labels: 'Conformance', focus: process.env.BATON_TEST_FOCUS, skip: Object.values(leftOut).flat() },
        {
          kubeconfig: rig.kubectl.kubeconfig,
          dir: host.dir,
          signal,
          processes: 12,
          run: host.run.bind(host),
        },
      );

      const all = known.filter((name) => name.includes('[Conformance]'));
      console.log(
        `Of ${all.length} tests, ${passed.length + notPassed.length} ran and ${passed.length} passed.`,
      );
      for (const [reason, patterns] of Object.entries(leftOut)) {
        const names = all.filter((name) => new RegExp(patterns.join('|')).test(name));
        console.log(`${names.length} could not run, because ${reason}:\n${names.join('\n')}`);
      }
      expect(notPassed).toEqual([]);
      expect(exitCode).toBe(0);
      expect(passed).not.toEqual([]);
    });
  },
);
