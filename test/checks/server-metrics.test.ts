import { expect, test } from 'vitest';
import { parseMetrics } from '../../services/tenant-watcher/server-metrics.ts';

test("an aggregated API's errors, and an API with no day of removal, do not count", () => {
  const page = [
    '# TYPE apiserver_request_total counter',
    'apiserver_request_total{code="200",component="apiserver",resource="a\\"}b"} 1.5e+06',
    'apiserver_request_total{code="500",component="apiserver"} 3',
    'apiserver_request_total{code="503",component="aggregator"} 40',
    'apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",version="v1"} 1',
    'apiserver_requested_deprecated_apis{group="g",removed_release="1.34",resource="r",subresource="",version="v1beta1"} 1',
    'apiserver_requested_deprecated_apis{group="g",removed_release="1.34",resource="r",subresource="status",version="v1beta1"} 1',
  ].join('\n');
  expect(parseMetrics(page)).toEqual({
    served: { requests: 1_500_003, errors: 3 },
    deprecated: [{ api: 'g/v1beta1 r', removedIn: '1.34' }],
  });
});
