import './ui/base.css';
import './ui/controls.css';
import './ui/content.css';
import { render } from 'preact';
import { STYLESHEET } from '../../src/diagram/stylesheet.ts';
import { App } from './shell/app.tsx';

// The content security policy allows no <style> element.
const diagrams = new CSSStyleSheet();
diagrams.replaceSync(STYLESHEET);
document.adoptedStyleSheets = [diagrams];

render(<App />, document.body.appendChild(document.createElement('div')));
