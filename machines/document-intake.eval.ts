import { evaluation } from 'keelson/testing';
import intake from './document-intake.ts';

// The cases are model-written and model-labelled. Offline this measures the keyword rules, which are also the
// classifier's fallback. They set the bar: a model that does worse is not worth its price.
export default evaluation({
  workflow: intake,
  step: 'classify',
  cases: 'document-intake.cases.csv',
  require: { passRate: 0.45 },
});
