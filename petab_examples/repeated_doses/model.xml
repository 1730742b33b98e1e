<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model metaid="__main" id="model">
    <listOfParameters>
      <parameter id="gut" value="0" constant="false"/>
      <parameter id="ka" value="1" constant="true"/>
      <parameter id="central" value="0" constant="false"/>
      <parameter id="CL" value="5" constant="true"/>
      <parameter id="V" value="50" constant="true"/>
      <parameter id="Cp" constant="false"/>
      <parameter id="WT" value="70" constant="true"/>
    </listOfParameters>
    <listOfRules>
      <rateRule variable="gut">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <times/>
            <apply>
              <minus/>
              <ci> ka </ci>
            </apply>
            <ci> gut </ci>
          </apply>
        </math>
      </rateRule>
      <rateRule variable="central">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <minus/>
            <apply>
              <times/>
              <ci> ka </ci>
              <ci> gut </ci>
            </apply>
            <apply>
              <times/>
              <apply>
                <divide/>
                <ci> CL </ci>
                <ci> V </ci>
              </apply>
              <ci> central </ci>
            </apply>
          </apply>
        </math>
      </rateRule>
      <assignmentRule variable="Cp">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <divide/>
            <ci> central </ci>
            <apply>
              <divide/>
              <apply>
                <times/>
                <ci> V </ci>
                <ci> WT </ci>
              </apply>
              <cn type="integer"> 70 </cn>
            </apply>
          </apply>
        </math>
      </assignmentRule>
    </listOfRules>
  </model>
</sbml>
